import { setTimeout } from 'node:timers/promises';

/** For a state that no event announces: asks until `probe` gives something true, and gives that. */
export async function eventually(what, probe, giveUpMs = 60_000) {
  const deadline = performance.now() + giveUpMs;
  for (;;) {
    const result = await probe();
    if (result) return result;
    if (performance.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await setTimeout(25);
  }
}

export function deferred() {
  const result = {};
  result.promise = new Promise((resolve) => (result.resolve = resolve));
  return result;
}
