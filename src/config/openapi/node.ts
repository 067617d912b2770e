/** An OpenAPI document's data, and how to look into it. */
import { SetupError } from '../faults.js';

/** A mapping from a document. Nothing in it can be taken on trust. */
export type Node = Record<string, unknown>;

export interface Document {
  root: Node;
  /** The mapping that a value is or refers to. A reference that leads nowhere is added to `unfollowed`. */
  follow(value: unknown, unfollowed: Set<string>): Node | undefined;
}

/** Why an import cannot be made. `input` says which of the things that were given must change. */
export class ImportError extends SetupError {
  constructor(
    readonly input: string,
    message: string,
  ) {
    super(message);
  }
}

export function nodeOf(value: unknown): Node | undefined {
  return value !== null && typeof value === 'object' && !Array.isArray(value) ? (value as Node) : undefined;
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function entriesOf(value: unknown): [string, unknown][] {
  return Object.entries(nodeOf(value) ?? {});
}
