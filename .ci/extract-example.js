// Prints a page's first code block in one language.
import { readFileSync } from 'node:fs';

const [page, language] = process.argv.slice(2);
console.log(readFileSync(page, 'utf8').split(`\`\`\`${language}\n`)[1].split('```')[0]);
