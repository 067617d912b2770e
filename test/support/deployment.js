import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { folderWith, writeFiles } from './folders.js';
import { skillFiles } from './skills.js';
import { upstreamAuthority } from './upstream.js';

export const ADMIN = { email: 'admin@example.com', password: 'the first admin password' };
export const ADMIN_VARIABLES = { COUNTERSIGN_ADMIN_EMAIL: ADMIN.email, COUNTERSIGN_ADMIN_PASSWORD: ADMIN.password };

/** An operator's files in a temporary folder. Change `settings` and `skills`, then `write()`. */
export function operatorFiles(settings = {}, skills = {}) {
  const folder = folderWith({ 'upstream-ca.pem': upstreamAuthority.certificate });
  const listen = '127.0.0.1:0';
  const files = {
    folder,
    file: join(folder, 'countersign.yaml'),
    dataDir: join(folder, '.countersign'),
    /** By name, what `skillFiles` takes, or `{ files }` to write as they are. */
    skills,
    settings: {
      proxy: { listen },
      control: { listen },
      metrics: { listen },
      auto_approve_max_risk: 'high',
      egress: { allow_private: ['127.0.0.1/32'], ca_files: ['upstream-ca.pem'] },
      workspaces: { main: {} },
      ...settings,
    },
    ca: () => readFileSync(join(files.dataDir, 'ca.pem'), 'utf8'),
    write() {
      rmSync(join(folder, 'skills'), { recursive: true, force: true });
      for (const [name, skill] of Object.entries(files.skills)) {
        writeFiles(join(folder, 'skills', name), skill.files ?? skillFiles({ name, ...skill }));
      }
      writeFiles(folder, { 'countersign.yaml': stringify(files.settings, { aliasDuplicateObjects: false }) });
      return files;
    },
  };
  return files.write();
}
