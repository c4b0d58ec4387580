import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['**/static/{old,studio}/'] },
  { ...js.configs.recommended, languageOptions: { globals: globals.browser } },
];
