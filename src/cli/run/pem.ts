/** Reads and writes lists of certificates. Each one is held as its base64, on one line. */
import { readFileSync, statSync } from 'node:fs';

const CERTIFICATE = /-----BEGIN CERTIFICATE-----([A-Za-z\d+/=\s]+)-----END CERTIFICATE-----/g;

export function certificatesIn(text: string): string[] {
  return [...text.matchAll(CERTIFICATE)].map(([, body]) => body!.replace(/\s/g, ''));
}

/** A file that cannot be read has none. */
export function certificatesInFile(file: string): string[] {
  try {
    return statSync(file).isFile() ? certificatesIn(readFileSync(file, 'latin1')) : [];
  } catch {
    return [];
  }
}

export function pemOf(certificates: string[]): string {
  return certificates
    .map((body) => `-----BEGIN CERTIFICATE-----\n${body.replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`)
    .join('');
}
