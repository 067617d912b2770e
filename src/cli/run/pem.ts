/** Reads and writes PEM certificate lists. In memory, each certificate is one line of base64. */
import { readFileSync, statSync } from 'node:fs';

const CERTIFICATE = /-----BEGIN CERTIFICATE-----([A-Za-z\d+/=\s]+)-----END CERTIFICATE-----/g;

export function certificatesIn(text: string): string[] {
  return [...text.matchAll(CERTIFICATE)].map(([, body]) => body!.replace(/\s/g, ''));
}

/** Returns an empty list if the file cannot be read. */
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
