/** Serialises API responses without rounding any number. */

/** JSON text that goes into a response unchanged, so that an approver sees the exact digits that the agent sent. */
export class RawJson {
  constructor(readonly text: string) {}
}

/** Like `JSON.stringify`, but it writes RawJson and bigint values exactly. */
export function stringify(value: unknown): string {
  if (value instanceof RawJson) return value.text;
  if (typeof value === 'bigint') return String(value);
  if (Array.isArray(value)) return `[${value.map(stringify).join(',')}]`;
  if (value === null || typeof value !== 'object' || value instanceof Date) return JSON.stringify(value ?? null);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${stringify(member)}`).join(',')}}`;
}
