/** JSON that is already text, and goes into an answer as it stands. An approver must see the digits that were sent. */
export class RawJson {
  constructor(readonly text: string) {}
}

/** `JSON.stringify`, but with RawJson and bigint written out exactly. */
export function stringify(value: unknown): string {
  if (value instanceof RawJson) return value.text;
  if (typeof value === 'bigint') return String(value);
  if (Array.isArray(value)) return `[${value.map(stringify).join(',')}]`;
  if (value === null || typeof value !== 'object' || value instanceof Date) return JSON.stringify(value ?? null);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${stringify(member)}`).join(',')}}`;
}
