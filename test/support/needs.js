import { spawnSync } from 'node:child_process';

/** Options for a test that needs an outside program: it skips and says how to get it, or under CI fails. */
export function needs(isInstalled, howToGetIt) {
  if (isInstalled) return {};
  if (process.env.CI === 'true') throw new Error(`A component that the tests need is missing: ${howToGetIt}`);
  return { skip: howToGetIt };
}

export function needsProgram(name, debianPackage = name) {
  const isInstalled = spawnSync(name, ['--version']).error === undefined;
  return needs(isInstalled, `install ${name} (on Debian: apt-get install ${debianPackage})`);
}
