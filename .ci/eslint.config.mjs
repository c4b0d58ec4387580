import { readdirSync, readFileSync } from 'node:fs';

import js from '@eslint/js';
import globals from 'globals';

// A page joins the shared scripts and its own into one module, so each sees what the others declare.
const FOLDER = 'mmcompletr/web/static';
const DECLARATION = /^(?:async )?(const|let|class|function)\*? ([\w$]+)/gm;

function scriptsIn(part) {
  const names = readdirSync(`${FOLDER}/${part}`).filter((name) => name.endsWith('.js'));
  return names.map((name) => `${FOLDER}/${part}/${name}`);
}

function declaredIn(script) {
  const declarations = [...readFileSync(script, 'utf8').matchAll(DECLARATION)];
  return declarations.map(([, kind, name]) => [name, kind === 'let' ? 'writable' : 'readonly']);
}

// Of a page's own names, the shared scripts may use only `store`.
function configOf(script, part) {
  const others = [...scriptsIn('shared'), ...scriptsIn(part)].filter((other) => other !== script);
  const ofThePage = part === 'shared' ? { store: 'readonly' } : {};
  return {
    files: [script],
    languageOptions: {
      sourceType: 'script',
      globals: { ...globals.browser, ...ofThePage, ...Object.fromEntries(others.flatMap(declaredIn)) },
    },
    rules: { ...js.configs.recommended.rules, 'no-unused-vars': ['error', { vars: 'local' }] },
  };
}

export default ['shared', 'report', 'studio'].flatMap((part) =>
  scriptsIn(part).map((script) => configOf(script, part)),
);
