import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { link, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { TRUST_FILES, wgetrcFor } from '../config/client-variables.js';
import { SetupError } from '../config/faults.js';
import { type CertificateAuthority, createAuthority, openAuthority } from './certificates.js';

/** Opens the CA in `dataDir`, making it on first use, and writes the files that clients trust to `trustDir`. */
export async function loadAuthority(
  dataDir: string,
  upstreamCas: string[],
  trustDir = dataDir,
): Promise<CertificateAuthority> {
  await mkdir(dataDir, { recursive: true });
  const keyFile = join(dataDir, 'ca-key.pem');

  if (!existsSync(keyFile)) {
    const draft = join(dataDir, `.${randomUUID()}`);
    await writeFile(draft, await createAuthority('Countersign CA'), { mode: 0o600, flush: true });
    // A link never replaces a file, so proxies that start together on one folder all end up with the same CA.
    await link(draft, keyFile).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'EEXIST') throw error;
    });
    await rm(draft);
  }

  const authority = await openAuthority(await readFile(keyFile, 'utf8')).catch(() => {
    throw new SetupError(`${keyFile} is not a CA that Countersign made. Restore it, or remove it to have a new one.`);
  });
  const files = {
    [TRUST_FILES.ca]: authority.certificate,
    [TRUST_FILES.bundle]: [...rootCertificates, ...upstreamCas, authority.certificate].join('\n'),
    [TRUST_FILES.wgetrc]: wgetrcFor(trustDir),
  };
  await mkdir(trustDir, { recursive: true });
  for (const [name, text] of Object.entries(files)) {
    const draft = join(trustDir, `.${randomUUID()}`);
    await writeFile(draft, text);
    await rename(draft, join(trustDir, name));
  }
  return authority;
}
