/** Checks versions on a write, so that a client with a stale copy cannot undo newer changes. */
import { z } from 'zod';
import { digestOf } from '../../engine/digest.js';
import { ApiError } from './errors.js';

type Version = string | number;

export const versionRead = z
  .union([z.string(), z.int()], 'must be the version that was read')
  .optional()
  .describe('The version that was read. If it is no longer the current one, the answer is 409 and nothing is saved.');

/** Derives a version from the content, for something that has no version history. */
export function versionOf(content: unknown): string {
  return digestOf(content).slice(0, 16);
}

export function requireCurrent(what: string, current: Version | null, read: Version | null | undefined): void {
  if (read === undefined || read?.toString() === current?.toString()) return;
  throw new ApiError(
    'conflict',
    `This ${what} has changed since you opened it, so nothing was saved. Open it again, and make your change there.`,
    { current_version: current },
  );
}
