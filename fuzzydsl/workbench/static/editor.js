// CodeMirror extensions for the rule language: syntax highlighting, line comments and a size limit per edit.
import * as CM from "nicegui-codemirror";

function createHighlighter(keywords, stringPattern) {
  const word = "[\\p{L}_][\\p{L}\\p{N}_.]*";
  const number = "\\d+\\.?\\d*(?:e[-+]?\\d+)?";
  const tokens = `(?<comment>#.*)|(?<string>${stringPattern})|(?<call>${word}(?=\\())|(?<word>${word})|(?<number>${number})`;
  const matcher = new CM.MatchDecorator({
    regexp: new RegExp(tokens, "giu"),
    decoration(match) {
      const groupName = Object.keys(match.groups).find((name) => match.groups[name]);
      // `points(0, 1, ...)` is a shape, although POINTS is also a keyword.
      const isShape = /^\(\s*[-+.\d]/.test(match.input.slice(match.index + match[0].length));
      const kind = !isShape && keywords.includes(match[0].toUpperCase()) ? "keyword" : groupName;
      return kind === "word" ? null : CM.Decoration.mark({ class: `token-${kind}` });
    },
  });
  const plugin = (view) => ({
    marks: matcher.createDeco(view),
    update(change) {
      this.marks = matcher.updateDeco(change, this.marks);
    },
  });
  return CM.ViewPlugin.define(plugin, { decorations: (instance) => instance.marks });
}

// Each change is sent in one message. If an oversized one were dropped, the server would save a different text.
function createChangeLimit(maxBytes) {
  return CM.EditorState.transactionFilter.of((change) => {
    const isTyped = change.annotation(CM.Transaction.userEvent);
    if (!isTyped || new Blob([JSON.stringify(change.changes)]).size <= maxBytes) return change;
    Quasar.Notify.create({ message: "That is too much to change at once. Open it as a file.", type: "warning" });
    return [];
  });
}

export function installExtensions({ editor }, keywords, stringPattern, maxBytes) {
  const comments = CM.EditorState.languageData.of(() => [{ commentTokens: { line: "#" } }]);
  const label = CM.EditorView.contentAttributes.of({ "aria-label": "Rule file" });
  const extensions = [createHighlighter(keywords, stringPattern), createChangeLimit(maxBytes), comments, label];
  editor.dispatch({ effects: CM.StateEffect.appendConfig.of(extensions) });
}

export function goToLine({ editor }, lineNumber) {
  const { from } = editor.state.doc.line(Math.min(lineNumber, editor.state.doc.lines));
  editor.dispatch({ selection: { anchor: from }, effects: CM.EditorView.scrollIntoView(from, { y: "center" }) });
  editor.focus();
}

// Send the whole text to the server, if it fits in one message of `maxBytes`.
export function sendSnapshot(element, maxBytes) {
  const snapshot = { text: element.editor.state.doc.toString() };
  if (new Blob([JSON.stringify(JSON.stringify(snapshot))]).size <= maxBytes) element.$emit("snapshot", snapshot);
}

// The server already has `newText`, which may exceed the message limit, so the change itself is not sent.
export function replaceText(element, expectedText, newText) {
  const { editor } = element;
  const { doc, selection } = editor.state;
  if (doc.toString() !== expectedText) return false;
  element.setEditorValue(newText);
  // CodeMirror moves a cursor inside the replaced range to its start. Formatting mostly changes white space, so
  // keep the count of other characters before the cursor.
  let remaining = doc.sliceString(0, selection.main.head).replace(/\s/g, "").length;
  let anchor = 0;
  while (remaining > 0 && anchor < newText.length) if (/\S/.test(newText[anchor++])) remaining--;
  editor.dispatch({ selection: { anchor } });
  element.$emit("replaced");
  return true;
}

// Offsets into another text would mark the wrong words. The snapshot repairs the server's copy if it lost an edit.
export function showDiagnostics(element, checkedText, decorations, tooltips, maxBytes) {
  if (element.editor.state.doc.toString() !== checkedText) return sendSnapshot(element, maxBytes);
  element.setDecorations(decorations);
  element.setLineTooltips(tooltips);
}
