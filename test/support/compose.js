import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { CHECKOUT } from './checkout.js';
import { needs } from './needs.js';
import { folderWith } from './folders.js';

export const COMPOSE = join(CHECKOUT, 'deploy/compose');

/** The password has characters that a URL would misread. */
export const COMPOSE_SECRETS = {
  DATABASE_PASSWORD: 'owner/pass@word#1',
  PROXY_KEY: 'the-key-that-proxies-and-control-share',
};

export const needsCompose = () =>
  needs(
    spawnSync('docker-compose', ['version']).status === 0,
    'install docker-compose 2.20 or later (conda-forge has it)',
  );

/** The Compose file as Compose itself resolves it, with `variables` for its .env. Throws what Compose complains of. */
export function composeConfig(variables) {
  const lines = Object.entries(variables).map(([name, value]) => `${name}='${value}'\n`);
  const envFile = join(folderWith({ '.env': lines.join('') }), '.env');
  const args = ['--env-file', envFile, '--profile', 'agent', 'config', '--format', 'json'];
  const options = { cwd: COMPOSE, env: { PATH: process.env.PATH }, encoding: 'utf8' };
  const { status, stdout, stderr } = spawnSync('docker-compose', args, options);
  if (status !== 0 || stderr) throw new Error(stderr);
  return JSON.parse(stdout);
}
