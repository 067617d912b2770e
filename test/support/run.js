import { folderWith } from './folders.js';
import { BIN, spawnProgram } from './processes.js';

/** Starts `command` behind `countersign run`, as the workspace's agent, with empty home and working folders. */
export function startBehindRun(t, countersign, workspace, command, { flags = [], env, cwd = folderWith() } = {}) {
  const own = ['--config', countersign.files.file, '--agent', 'billing', '--workspace', workspace.name, ...flags];
  const options = { cwd, env: { HOME: folderWith(), ...env } };
  return spawnProgram(t, process.execPath, [BIN, 'run', ...own, '--', ...command], options);
}

/** The same, to its end. */
export const behindRun = (...args) => startBehindRun(...args).exited;
