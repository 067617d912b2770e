import { cpSync, lstatSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SetupError } from '../config/faults.js';
import { SAMPLE_CONFIGURATION, SAMPLE_RULES, SAMPLE_SKILL } from '../config/samples.js';

export function init(dir: string | undefined, config: string | undefined): void {
  const file = dir === undefined ? (config ?? 'countersign.yaml') : join(dir, 'countersign.yaml');
  const skill = join(dirname(file), 'skills', 'payments');
  const rules = join(dirname(file), 'rules.yaml');
  const taken = [file, rules, skill].find((path) => lstatSync(path, { throwIfNoEntry: false }));
  if (taken) throw new SetupError(`${taken} is already there. Nothing was written.`);

  cpSync(SAMPLE_CONFIGURATION, file);
  cpSync(SAMPLE_RULES, rules);
  cpSync(SAMPLE_SKILL, skill, { recursive: true });
  const flag = file === 'countersign.yaml' ? '' : ` --config ${file}`;
  console.log(`Wrote ${file}, ${rules} and ${skill}. Describe your own API there, then run:`);
  console.log(`  countersign check${flag}`);
  console.log(`  countersign serve${flag}`);
  console.log('With the server up, put your agent behind it from another terminal. For a first try:');
  console.log(`  countersign run${flag} --agent billing -- curl https://example.com`);
}
