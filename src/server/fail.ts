/** Turns an error into a command's message and exit code. */
import { Faults, SetupError } from '../config/errors.js';
import { DatabaseError } from '../db/database.js';

/** Prints only the cause if the user can fix it. Any other error is a bug, and keeps its stack. */
export function fail(error: unknown): never {
  if (error instanceof DatabaseError) console.error(`The database could not be used: ${error.message}`);
  else if (error instanceof Faults || error instanceof SetupError) console.error(error.message);
  else if (error instanceof Error && 'syscall' in error) console.error(error.message);
  else throw error;
  process.exit(1);
}
