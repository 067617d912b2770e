import type { Gate } from '../gate.js';
import type { Fields } from './fields.js';

/** One body format. It throws a Refusal for anything that two servers could read differently. */
export type BodyReader = (bytes: Uint8Array) => ParsedBody;

export interface ParsedBody {
  /** The label that goes upstream, whatever label came. */
  contentType: string;
  /** The body as it was parsed, serialised again. This goes upstream, so that what was tested is what is sent. */
  serialised: Buffer;
  /** The names at the body's top level, where a server might find a path parameter or a method override. */
  names: string[];
  /** Every value that is not free for this gate, declared or not. */
  fieldsFor(gate: Gate): Fields;
}
