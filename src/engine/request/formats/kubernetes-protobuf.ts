/** Lists the values in a Kubernetes protobuf body, for a person to read, and warns of what its envelope could hide. */
import { fieldsOf, type ListedField, markIfTooLong, valuesIn } from './protobuf/listing.js';

const MAGIC = 'k8s\0';
/** The envelope's field that says how the object is compressed. */
const CONTENT_ENCODING = 3;

/** The texts and numbers in the order of the message. Undefined for any other body. */
export function valuesInProtobuf(bytes: Buffer): string[] | undefined {
  if (bytes.toString('latin1', 0, MAGIC.length) !== MAGIC) return undefined;
  const envelope = bytes.subarray(MAGIC.length);
  return markIfTooLong(bytes) ?? [...warningsAbout(fieldsOf(envelope) ?? []), ...valuesIn(envelope)];
}

function warningsAbout(envelope: ListedField[]): string[] {
  const isRepeated = new Set(envelope.map(({ number }) => number)).size < envelope.length;
  const isEncoded = envelope.some(({ number, value }) => number === CONTENT_ENCODING && String(value) !== '');
  return [
    ...(isRepeated ? ['[the body has several objects or types, and the server may use any of them]'] : []),
    ...(isEncoded ? ['[the body names an encoding, so the server may read something else]'] : []),
  ];
}
