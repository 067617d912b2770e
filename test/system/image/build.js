import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { copyCheckout, runTool } from '../../support/checkout.js';
import { folderWith } from '../../support/folders.js';

/** Debian and Node 24, as in the default base, but made here: the test needs no image registry. */
async function buildBase(t, buildah) {
  const container = await buildah('from', 'scratch');
  const root = await buildah('mount', container);
  const node = join(folderWith(), 'node');
  const relocated = ['--prefix', node, '--relocate-prefix', '/usr/local'];
  await Promise.all([
    runTool(t, 'mmdebstrap', ['--variant=apt', '--include=passwd', 'bookworm', root]),
    runTool(t, 'micromamba', [
      'create',
      '--yes',
      ...relocated,
      '--override-channels',
      '-c',
      'conda-forge',
      'nodejs=24',
    ]),
  ]);
  await runTool(t, 'cp', ['--archive', ...['bin', 'lib'].map((name) => join(node, name)), join(root, 'usr/local')]);

  // The build reaches npm's registry as this machine does.
  const variables = [
    'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
    'npm_config_prefer_offline=true',
    `npm_config_registry=${await runTool(t, 'npm', ['config', 'get', 'registry'])}`,
  ];
  if (process.env.NODE_EXTRA_CA_CERTS) {
    cpSync(process.env.NODE_EXTRA_CA_CERTS, join(root, 'etc/registry-ca.pem'), { dereference: true });
    variables.push('NODE_EXTRA_CA_CERTS=/etc/registry-ca.pem');
  }
  await buildah('config', ...variables.flatMap((each) => ['--env', each]), container);
  return buildah('commit', '--quiet', '--rm', container);
}

/** Builds the Dockerfile with no engine. Gives the image's settings, and the `root` of a container made from it. */
export async function buildImage(t) {
  const storage = folderWith();
  const flags = ['--storage-driver=vfs', `--root=${storage}/root`, `--runroot=${storage}/run`];
  const buildah = (...args) => runTool(t, 'buildah', [...flags, ...args]);

  const [base, context] = await Promise.all([buildBase(t, buildah), copyCheckout(t)]);
  const how = ['--isolation=chroot', '--pull-never', '--format=docker'];
  // The packages are this machine's cached ones, which npm holds to the lock file's hashes.
  const cache = `--volume=${await runTool(t, 'npm', ['config', 'get', 'cache'])}:/root/.npm`;
  await buildah('build', ...how, cache, `--build-arg=BASE=${base}`, '--tag=countersign', context);

  const { Docker } = JSON.parse(await buildah('inspect', '--type=image', 'countersign'));
  return { ...Docker.config, root: await buildah('mount', await buildah('from', '--pull-never', 'countersign')) };
}
