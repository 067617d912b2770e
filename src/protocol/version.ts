/** The version of what a proxy and control say to each other. It has nothing to do with the database's schema. */

/** Raise it only for a change that the other side would misread. A new route or an optional field needs no new version. */
export const PROTOCOL_VERSION = 2;

/** Every call to control carries it, and so does every answer. */
export const PROTOCOL_HEADER = 'countersign-protocol';

/** The version that a header names. Version 1 sent no header. */
export function versionIn(header: string | string[] | undefined): number {
  return header === undefined ? 1 : Number(header);
}

export function describeMismatch(versions: { proxy: number; control: number }): string {
  const older = versions.proxy < versions.control ? 'the proxy' : 'control';
  return (
    `the proxy speaks protocol version ${versions.proxy}, and control speaks version ${versions.control}. ` +
    `Upgrade ${older}`
  );
}
