import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { CHECKOUT, LEFT_BEHIND } from '../support/checkout.js';
import { needs, needsProgram } from '../support/needs.js';
import { needsCompose } from '../support/compose.js';
import { needsPostgres } from '../support/postgres.js';
import { spawnProgram } from '../support/processes.js';
import { buildImage } from './image/build.js';

const timeout = 900_000;
t.setTimeout(timeout);

const needed = {
  ...needs(process.getuid() === 0, 'run this test as root, to build and enter the image'),
  ...needs(spawnSync('micromamba', ['--version']).status === 0, "install micromamba, which fetches the base's Node 24"),
  ...needsProgram('buildah'),
  ...needsProgram('mmdebstrap'),
  ...needsCompose(),
  ...needsPostgres(),
};

await t.test('the image', { ...needed, timeout }, async (t) => {
  const image = await buildImage(t);
  const installed = join(image.root, 'opt/countersign');

  await t.test('it holds the production dependencies of the lock file, and no other', async (t) => {
    const { packages } = JSON.parse(readFileSync(join(CHECKOUT, 'package-lock.json'), 'utf8'));
    const wrong = Object.entries(packages).filter(([path, { dev, optional, devOptional }]) =>
      existsSync(join(installed, path)) ? dev : !dev && !optional && !devOptional,
    );
    t.strictSame(
      wrong.map(([path]) => path),
      [],
    );
  });

  await t.test('it holds no TypeScript source, and no key from the checkout', async (t) => {
    t.strictSame(readdirSync(installed), ['config', 'dist', 'node_modules', 'package.json', 'src']);
    t.strictSame(readdirSync(join(installed, 'src/db')), ['migrations']);
    t.notOk(existsSync(join(installed, LEFT_BEHIND)));
  });

  await t.test('it runs as running.js expects', { timeout }, async (t) => {
    const running = [process.execPath, join(CHECKOUT, 'test/system/image/running.js'), JSON.stringify(image)];
    const env = { ...process.env, NODE_OPTIONS: undefined, TAP_TIMEOUT: String(timeout / 1000) };
    const { code, stdout, stderr } = await spawnProgram(t, 'unshare', ['--net', ...running], { env }).exited;
    for (const line of `${stdout}\n${stderr}`.split('\n')) t.comment('%s', line);
    t.equal(code, 0);
  });
});
