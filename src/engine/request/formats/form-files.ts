/** Finds a gate's files among the values of a form. */
import { ambiguous, quoted } from '../../refusal.js';
import type { FieldNames } from '../body.js';
import type { Value } from '../fields.js';
import { fieldsOfFile, FILE_MEMBERS, filesAmong, type UploadedFile } from '../file-fields.js';

/**
 * Reads a form in which some fields may be files. Servers keep files and text apart, or read one as the other, so at a
 * gate that says which fields are files, each bound field must be of its kind. At any other, a file is one value.
 */
export function withFiles(gate: FieldNames, valuesFor: (gate: FieldNames) => Value[]): Value[] {
  const files = filesAmong(gate.binds);
  // With `unreadable: ask`, a rejection here has a person read the file itself.
  const tellsKinds = files.length > 0 || gate.unreadable === 'ask';
  if (!tellsKinds || !gate.body?.includes('multipart')) return valuesFor(gate);
  const members = files.flatMap(fieldsOfFile);
  const others = (fields: string[]): string[] => fields.filter((field) => !members.includes(field));

  return valuesFor({ ...gate, binds: [...others(gate.binds), ...files], free: others(gate.free) }).flatMap((value) => {
    const { name, isBound, json } = value;
    const isFile = json?.startsWith('{') ?? files.includes(name);
    if (isBound && isFile !== files.includes(name)) throw wrongKind(name, isFile);
    if (!isBound || !isFile) return value;

    const file = JSON.parse(json ?? '{}') as Partial<UploadedFile>;
    const fields = FILE_MEMBERS.flatMap((member): Value[] => {
      const field = `${name}.${member}`;
      if (gate.free.includes(field)) return [];
      return [{ ...value, name: field, isBound: gate.binds.includes(field), json: JSON.stringify(file[member]) }];
    });
    // Some servers keep a name's folder and some drop it, so a policy's test of such a name would prove nothing.
    const folder = gate.free.includes(`${name}.name`) ? undefined : /^.*\//.exec(file.name ?? '')?.[0];
    if (folder) fields.push({ ...value, name: `${name}.#folder`, isBound: false, json: JSON.stringify(folder) });
    return fields;
  });
}

function wrongKind(name: string, isFile: boolean): Error {
  const advice = `Send it with no file name. A gate that takes a file there binds ${name}.sha256`;
  const cause = isFile ? `text, but is a file. ${advice}` : 'a file, but is text. Send it as a part with a file name';
  return ambiguous('malformed_body', `the field ${quoted(name)} must be ${cause}.`);
}
