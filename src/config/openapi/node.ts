/** Provides the types and accessors for reading an OpenAPI document's untrusted data. */
import { SetupError } from '../errors.js';

/** A mapping from the document. None of its values has been validated. */
export type Node = Record<string, unknown>;

export interface Document {
  root: Node;
  /** Returns the mapping that a value is, or refers to. Adds any reference that cannot be resolved to `unfollowed`. */
  follow(value: unknown, unfollowed: Set<string>): Node | undefined;
}

/** Says why an import failed. `input` names the input that the user must change. */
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
