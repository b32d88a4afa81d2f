"""Calibration of label scores, so that their softmax gives probabilities."""

import numpy as np

from fuzzydsl.arrays import Array, Indices

#: The prior of the logit change from a score of 0 to 1. Maximum likelihood is unbounded on separable rows.
PRIOR_SCALE, COMMON_SCALE_STD = 5.0, 2.0
#: The prior standard deviations of one label's deviation from the common scale, and of its offset.
LABEL_SCALE_STD, OFFSET_STD = 0.5, 3.0
#: Scores are never reversed, which would contradict the comments above their rules.
MIN_SCALE = 0.1
#: A prior precision that holds a parameter at its mean.
FIXED_PRECISION = 1e12
MAX_NEWTON_STEPS = 50


def calibrate_scores(scores: Array, codes: Indices, parameter_count: int = 0) -> tuple[Array, Array]:
    """Return the (label_count,) scales and offsets that turn `scores` into logits.

    `scores` is (row_count, label_count), and `codes` is each row's label index. The scales minimise the
    penalised log loss, and are then shrunk, because scores with `parameter_count` fitted values separate
    their training rows better than new rows.
    """
    label_count = scores.shape[1]
    indicators, score_means = np.eye(label_count)[codes], scores.mean(axis=0)
    centred, log_frequencies = scores - score_means, np.log(indicators.mean(axis=0))
    # A label's score and the others' move in opposite directions, unless two labels share one score.
    prior_scales = np.full(label_count, PRIOR_SCALE if label_count == 2 else 0.75 * PRIOR_SCALE)
    scale_precision = np.linalg.inv(COMMON_SCALE_STD**2 + LABEL_SCALE_STD**2 * np.eye(label_count))
    scales, _, loss = _minimise_log_loss(centred, indicators, prior_scales, scale_precision)
    # Each parameter adds about 1 to the likelihood-ratio statistic by chance.
    likelihood_ratio = max(2 * (-float(log_frequencies[codes].sum()) - loss), 1e-9)
    scales = np.maximum(scales * likelihood_ratio / (likelihood_ratio + parameter_count), MIN_SCALE)
    _, offsets, _ = _minimise_log_loss(centred, indicators, scales, FIXED_PRECISION * np.eye(label_count))
    return scales, offsets - scales * score_means


def _minimise_log_loss(
    scores: Array, indicators: Array, prior_scales: Array, scale_precision: Array
) -> tuple[Array, Array, float]:
    """Return the scales, the offsets and their penalised log loss on `indicators`, by Newton's method.

    `scores` are centred. The scales have a Gaussian prior with `prior_scales` and `scale_precision`.
    """
    label_count = scores.shape[1]
    precision = np.eye(2 * label_count) / OFFSET_STD**2
    precision[:label_count, :label_count] = scale_precision
    prior_mean = np.concatenate([prior_scales, np.log(indicators.mean(axis=0))])
    features = np.hstack([scores, np.ones_like(scores)])

    def evaluate_loss(parameters: Array) -> tuple[float, Array]:
        logits = scores * parameters[:label_count] + parameters[label_count:]
        logits -= logits.max(axis=1, keepdims=True)
        log_probabilities = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        deviation = parameters - prior_mean
        loss = deviation @ precision @ deviation / 2 - np.vdot(indicators, log_probabilities)
        return float(loss), np.exp(log_probabilities)

    parameters = prior_mean
    loss, probabilities = evaluate_loss(parameters)
    same_label = np.tile(np.eye(label_count), (2, 2))
    for _ in range(MAX_NEWTON_STEPS):
        weighted = features * np.tile(probabilities, 2)
        gradient = (weighted - features * np.tile(indicators, 2)).sum(axis=0)
        gradient += precision @ (parameters - prior_mean)
        hessian = same_label * (weighted.T @ features) - weighted.T @ weighted + precision
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-6:
            break
        while (trial := evaluate_loss(parameters - step))[0] > loss:
            step /= 2
        parameters, (loss, probabilities) = parameters - step, trial
    return parameters[:label_count], parameters[label_count:], loss
