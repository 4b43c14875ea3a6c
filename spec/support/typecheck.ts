import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from './processes.js';

/** The compiler's complaints about these sources, as a user's strict project would check them against the build. */
export function complaintsAbout(sources) {
  const files = new Map(Object.entries(sources).map(([name, text]) => [join(ROOT, 'spec', name), text]));
  const options = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    types: ['node'],
    jsx: ts.JsxEmit.ReactJSX,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2025,
  };
  const disk = ts.createCompilerHost(options);
  const host = {
    ...disk,
    fileExists: (path) => files.has(path) || disk.fileExists(path),
    getSourceFile: (path, version) =>
      files.has(path)
        ? ts.createSourceFile(path, files.get(path), version)
        : disk.getSourceFile(path, version),
  };
  return ts
    .getPreEmitDiagnostics(ts.createProgram([...files.keys()], options, host))
    .map(({ file, start, messageText }) => {
      const line = file?.text.split('\n')[file.getLineAndCharacterOfPosition(start).line];
      return `${file?.fileName.slice(ROOT.length)}: ${line?.trim()}: ${ts.flattenDiagnosticMessageText(messageText, ' ').slice(0, 400)}`;
    });
}
