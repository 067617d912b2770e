import { Faults, SetupError } from '../config/errors.js';
import { DatabaseError } from '../db/database.js';

/** Ends a command with the cause alone, where the user can mend it. Anything else is a bug, and keeps its stack. */
export function fail(error: unknown): never {
  if (error instanceof DatabaseError) console.error(`The database could not be used: ${error.message}`);
  else if (error instanceof Faults || error instanceof SetupError) console.error(error.message);
  else if (error instanceof Error && 'syscall' in error) console.error(error.message);
  else throw error;
  process.exit(1);
}
