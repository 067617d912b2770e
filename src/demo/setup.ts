/** Writes the demo's configuration files. */
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { SAMPLE_SKILL } from '../config/samples.js';
import type { PaymentsApi } from './payments-api.js';

/** Writes a configuration and the sample skill, pointed at the sample API. Returns the configuration's path. */
export function writeDemoFiles(folder: string, api: PaymentsApi): string {
  const skill = join(folder, 'skills', 'payments');
  cpSync(SAMPLE_SKILL, skill, { recursive: true });
  const skillFile = join(skill, 'SKILL.md');
  writeFileSync(skillFile, readFileSync(skillFile, 'utf8').replace(/^hosts:.*$/m, `hosts: ['${api.host}']`));
  writeFileSync(join(folder, 'payments-ca.pem'), api.ca);

  const listen = '127.0.0.1:0';
  const agent = { skills: ['payments'] };
  const settings = {
    data_dir: '.',
    proxy: { listen },
    control: { listen },
    metrics: { listen },
    auto_approve_max_risk: 'low',
    egress: { allow_private: ['127.0.0.1/32'], ca_files: ['payments-ca.pem'] },
    workspaces: { main: { agents: { billing: agent, support: agent } } },
  };
  const file = join(folder, 'countersign.yaml');
  writeFileSync(file, stringify(settings, { aliasDuplicateObjects: false }));
  return file;
}
