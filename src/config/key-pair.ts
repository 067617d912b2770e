/** Reads the certificate and key that one of Countersign's servers presents. */
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { fault } from './errors.js';
import { beside } from './load.js';
import { readTextFile } from './text-file.js';

export interface KeyPair {
  certFile: string;
  cert: string;
  key: string;
}

/** The two paths are relative to the configuration `file`. */
export function readKeyPair(file: string, { cert_file, key_file }: { cert_file: string; key_file: string }): KeyPair {
  const certFile = beside(file, cert_file);
  const [cert, key] = [readTextFile(certFile), readTextFile(beside(file, key_file))];
  try {
    // TLS itself would start with an empty file, and fail each handshake.
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) throw new Error('they differ');
  } catch (error) {
    throw fault(certFile, 1, `is not a PEM certificate for the key in ${key_file}: ${(error as Error).message}`);
  }
  return { certFile, cert, key };
}
