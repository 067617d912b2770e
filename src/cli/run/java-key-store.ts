/**
 * Writes a JKS trust store, because Java cannot read root certificates from a PEM file. A JKS file that holds only
 * certificates is a simple list.
 */
import { createHash } from 'node:crypto';

const [MAGIC, VERSION, TRUSTED_CERTIFICATE] = [0xfeedfeed, 2, 2];
/** The default password of a JDK's trust store, and the fixed salt of the format's checksum. */
const [PASSWORD, SALT] = ['changeit', 'Mighty Aphrodite'];

function number(value: number, bytes: 2 | 4): Buffer {
  const buffer = Buffer.alloc(bytes);
  buffer.writeUIntBE(value, 0, bytes);
  return buffer;
}

const text = (ascii: string): Buffer[] => [number(ascii.length, 2), Buffer.from(ascii)];

/** `certificates` are DER-encoded. */
export function javaKeyStoreOf(certificates: Buffer[]): Buffer {
  const undated = Buffer.alloc(8);
  const body = Buffer.concat([
    ...[MAGIC, VERSION, certificates.length].map((value) => number(value, 4)),
    ...certificates.flatMap((der, index) => [
      number(TRUSTED_CERTIFICATE, 4),
      ...text(`root-${index}`),
      undated,
      ...text('X.509'),
      number(der.length, 4),
      der,
    ]),
  ]);
  const checksum = createHash('sha1').update(Buffer.from(PASSWORD, 'utf16le').swap16()).update(SALT).update(body);
  return Buffer.concat([body, checksum.digest()]);
}
