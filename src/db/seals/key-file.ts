/** Reads, makes and rotates the seal key's file: PEM, with the key that signs and the earlier keys that are trusted. */
import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chown, mkdir, realpath, rename, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { fault, SetupError } from '../../config/errors.js';
import { createSecretFile, putSecretFile } from '../../config/secret-file.js';
import { readTextFile } from '../../config/text-file.js';
import { flush } from '../flush.js';
import { keyObjectOf, type PublicKey, publicKeyOf } from './format.js';

const BLOCK = /-----BEGIN ([A-Z ]+)-----[^-]*(?:-----END \1-----)?/g;

function keysIn(file: string, text = readTextFile(file)): KeyObject[] {
  const keys = [...text.matchAll(BLOCK)].map(({ 0: block, 1: label, index }) => {
    const refusal = (cause: string): Error => fault(file, text.slice(0, index).split('\n').length, cause);
    let key: KeyObject;
    try {
      key = label === 'PUBLIC KEY' ? createPublicKey(block) : createPrivateKey(block);
    } catch {
      throw refusal('this is not a whole public key, or a whole private key without a passphrase');
    }
    if (key.asymmetricKeyType === 'ed25519') return key;
    throw refusal(`a seal key is Ed25519, and this one is ${key.asymmetricKeyType}`);
  });
  if (keys.length === 0) throw fault(file, 1, 'has no key in PEM format');
  return keys;
}

/** Every key in the file, whether it is there as a public key or a private one. */
export function trustedKeysIn(file: string): PublicKey[] {
  return keysIn(file).map(publicKeyOf);
}

/** Parsing a key takes far longer than signing with it. */
let lastRead: { text: string; key: KeyObject } | undefined;

export function signingKeyIn(file: string): KeyObject {
  const text = readTextFile(file);
  if (lastRead?.text === text) return lastRead.key;
  const key = keysIn(file, text).find(({ type }) => type === 'private');
  if (!key) throw fault(file, 1, 'has only public keys, and sealing needs a private one');
  lastRead = { text, key };
  return key;
}

export function pemOf(keys: PublicKey[]): string {
  return [...new Set(keys)].map((key) => keyObjectOf(key).export({ type: 'spki', format: 'pem' }).toString()).join('');
}

/** Makes the file, with a new key that signs. It also trusts the `earlier` keys. */
export async function createKeyFile(file: string, earlier: PublicKey[]): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await createSecretFile(file, newKeyBefore(earlier));
  flush(dirname(file));
}

/** Puts a new key in the file. Only the public half of the old one stays. */
export async function rotateKeyFile(given: string): Promise<void> {
  if (!existsSync(given))
    throw new SetupError(`There is no seal key at ${given} to replace. Control makes one when it first starts.`);
  const file = await realpath(given);
  const { uid, gid } = await stat(file);
  await putSecretFile(file, newKeyBefore(trustedKeysIn(file)), async (draft) => {
    // Control must still be able to read it, if root ran the command.
    if (process.getuid?.() === 0) await chown(draft, uid, gid);
    await rename(draft, file);
  });
  flush(dirname(file));
}

function newKeyBefore(earlier: PublicKey[]): string {
  return generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }).toString() + pemOf(earlier);
}
