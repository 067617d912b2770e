/** How long a run waits. */
import { eventually } from '../support/waiting.js';

/** Far longer than every time limit in the product put together. Only something that hangs takes this long. */
export const PATIENCE_MS = 150_000;

export class Hung extends Error {}

export function patiently(what, promise) {
  let timer;
  const giveUp = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Hung(`${what}: nothing in ${PATIENCE_MS / 1000} s`)), PATIENCE_MS).unref();
  });
  return Promise.race([promise, giveUp]).finally(() => clearTimeout(timer));
}

export function until(what, probe) {
  return eventually(what, probe, PATIENCE_MS).catch((error) => Promise.reject(new Hung(error.message)));
}

/** Whether `probe` gives something true in a few seconds. A fault that waits in vain has missed, and is tried again. */
export const soon = (probe, ms = 3000) => eventually('', probe, ms).catch(() => false);
