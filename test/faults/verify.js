/** Runs the real `countersign verify` on a run's store, with every checkpoint that the operator kept. */
import { BRIEF_RUN, spawnProgram } from '../support/processes.js';

/** Gives the violations. Once control has stopped, no row may still wait for a seal. */
export async function verify(scope, { bin, files, rig, journal }, { hasStopped }) {
  const checkpoints = journal.checkpoints.flatMap((file) => ['--checkpoint', file]);
  const args = [...BRIEF_RUN, bin, 'verify', '--config', files.file, ...checkpoints];
  const { code, stdout, stderr } = await spawnProgram(scope, process.execPath, args, { env: rig.storeVariables })
    .exited;
  const isWhole = code === 0 && stdout.startsWith('Every sealed row is as it was sealed.');
  const detail = isWhole
    ? hasStopped && /^Not sealed yet.*/m.exec(stdout)?.[0]
    : `exit ${code}: ${stdout}${stderr.trim()}`;
  return detail ? [{ kind: 'verify', detail }] : [];
}
