/** Checks that a path in the configuration is a folder, or could be created as one. */
import { lstatSync, statSync } from 'node:fs';
import { dirname } from 'node:path';

/** A folder that does not exist yet is accepted, because `check` often runs on a different machine from the server. */
export function folderFault(path: string): string | undefined {
  if (path.includes('\0')) return 'must not hold a zero byte';
  try {
    if (statSync(path).isDirectory()) return undefined;
    return `${path} is a file, and must be a folder`;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    // Another replica may have made the folder since `statSync` looked, so being there does not make it a link.
    if (code === 'ENOENT' && lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink())
      return `${path} is a link that leads nowhere`;
    if (code === 'ENOENT' || code === 'ENOTDIR') return folderFault(dirname(path));
    // EACCES is accepted, because the user who checks the file may not be the user who runs the server.
    return code === 'EACCES' ? undefined : `${path} cannot be used as a folder (${code})`;
  }
}
