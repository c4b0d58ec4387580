import { readdirSync, readFileSync } from 'node:fs';

import js from '@eslint/js';
import globals from 'globals';

// The report joins its scripts into one module, so each sees what the others declare.
const FOLDER = 'mmcompletr/report/static';
const DECLARATION = /^(?:async )?(const|let|class|function)\*? ([\w$]+)/gm;
const scripts = readdirSync(FOLDER)
  .filter((name) => name.endsWith('.js'))
  .map((name) => `${FOLDER}/${name}`);

function declaredIn(script) {
  const declarations = [...readFileSync(script, 'utf8').matchAll(DECLARATION)];
  return declarations.map(([, kind, name]) => [name, kind === 'let' ? 'writable' : 'readonly']);
}

export default scripts.map((script) => {
  const shared = scripts.filter((other) => other !== script).flatMap(declaredIn);
  return {
    files: [script],
    languageOptions: {
      sourceType: 'script',
      globals: { ...globals.browser, ...Object.fromEntries(shared) },
    },
    rules: { ...js.configs.recommended.rules, 'no-unused-vars': ['error', { vars: 'local' }] },
  };
});
