/** Reads the operator's secrets from variables or files, and adds them to outgoing requests. */
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { variableOf } from '../../config/credentials.js';
import { readTextFile } from '../../config/text-file.js';
import type { Credential } from '../../engine/manifest/credentials.js';
import { Refusal } from '../../engine/refusal.js';
import { endToEnd, type Header, type RequestHead } from '../../engine/request/head.js';

/** A secret's file is read again after this long, so that rotating it needs no restart. */
const KEEP_MS = 1000;

/** A request's head with its secrets added. Only the code that sends it upstream may see this. */
export interface Outgoing {
  head: RequestHead;
  secrets: string[];
}

/** No error message in this class includes a secret's value. */
export class CredentialStore {
  readonly #variables: Map<string, string>;
  readonly #folder: string | undefined;
  readonly #values = new LRUCache<string, string>({ max: 1000, ttl: KEEP_MS, memoMethod: (name) => this.#read(name) });

  constructor(variables: Map<string, string>, folder: string | undefined) {
    this.#variables = variables;
    this.#folder = folder;
  }

  addTo(head: RequestHead, credentials: Credential[]): Outgoing {
    if (credentials.length === 0) return { head, secrets: [] };
    const secrets = credentials.map(({ name }) => this.#valueOf(name));
    const added = credentials.map(({ header, prefix }, index): Header => [header, prefix + secrets[index]]);
    // Ask for an uncompressed response, or the redactor could not find a repeated secret in it. Remove the agent's
    // `Connection` header first, or it could name the headers added here and have them dropped.
    const kept = endToEnd(head.headers).filter(([name]) => name.toLowerCase() !== 'accept-encoding');
    return { head: { ...head, headers: [...kept, ['Accept-Encoding', 'identity'], ...added] }, secrets };
  }

  /**
   * Yields a message for each of these credentials that cannot be read, so that the operator can fix it before it is
   * needed.
   */
  *faultsAmong(names: string[]): Generator<string> {
    for (const name of names) {
      try {
        this.#read(name);
      } catch (error) {
        yield (error as Error).message;
      }
    }
  }

  #read(name: string): string {
    const variable = variableOf(name);
    const value = (this.#variables.get(variable) ?? this.#readFile(variable))?.trim();
    if (!value) throw new Error(`the credential "${name}" has no value: set ${variable}, or put it in secrets_dir`);
    if (!/^[ -~]+$/.test(value)) throw new Error(`the credential "${name}" must be one line of ASCII text`);
    return value;
  }

  /** The file is named after the credential or its variable, in any letter case. */
  #readFile(variable: string): string | undefined {
    if (this.#folder === undefined || !existsSync(this.#folder)) return undefined;
    const files = readdirSync(this.#folder).filter((file) => [file.toUpperCase(), variableOf(file)].includes(variable));
    if (files.length > 1) throw new Error(`secrets_dir has both ${files.join(' and ')}: keep one`);
    return files[0] && readTextFile(join(this.#folder, files[0]));
  }

  #valueOf(name: string): string {
    try {
      return this.#values.memo(name);
    } catch (cause) {
      const message = `Not sent: the proxy cannot read the credential "${name}". An operator will find why in its log.`;
      throw new Refusal('credential_unavailable', message, {}, { cause });
    }
  }
}
