"""Learning from tables: tuning, fitting, adaptation, forecasting, imputation and studies."""
