/** Reads a policies file as JSON for control, and gives each fault that control finds its line. */
import { statSync } from 'node:fs';
import { type Fault, fault, Faults } from '../../config/errors.js';
import { readTextFile } from '../../config/text-file.js';
import { describeIssue } from '../../config/value-schemas.js';
import { readYaml, type YamlFile } from '../../config/yaml.js';
import type { FileFault } from '../../control/policy-file/read.js';
import { ControlError } from '../api/control-api.js';

const MOST_BYTES = 2 ** 20;
const MOST_DEPTH = 8;
const TOO_LARGE = 'a policies file may hold at most 1 MiB';

const inOrder = (faults: Fault[]): Faults => new Faults(faults.toSorted((a, b) => a.line - b.line));

/** Finds what JSON would carry as something other than what was typed, and limits what aliases expand to. */
function faultsOfValues(yaml: YamlFile): Fault[] {
  let size = 0;
  const walk = (value: unknown, path: PropertyKey[]): Fault[] => {
    const at = (message: string): Fault[] => [yaml.faultAt(path, describeIssue({ path, message }))];
    size +=
      1 +
      (typeof value === 'string' ? value.length : 0) +
      (typeof path.at(-1) === 'string' ? String(path.at(-1)).length : 0);
    if (size > MOST_BYTES) throw new Faults([yaml.faultAt(path, `${TOO_LARGE}, with its aliases written out`)]);
    if (path.length > MOST_DEPTH) throw new Faults(at('is nested too deeply'));
    if (typeof value === 'number') {
      // 50.00 would test for 50 pence, and 007 for 7.
      const typed = yaml.sourceAt(path) ?? String(value);
      if (Number.isFinite(value) && typed === String(value)) return [];
      const fix = 'Write a whole number in plain digits, an amount with its currency, or text in quotes';
      return at(`${typed.slice(0, 40)} is ambiguous. ${fix}`);
    }
    if (typeof value !== 'object' || value === null) return [];
    if (Array.isArray(value)) return value.flatMap((item, index) => walk(item, [...path, index]));
    if (Object.getPrototypeOf(value) !== Object.prototype) return at('must be plain text; put it in quotes');
    return Object.entries(value).flatMap(([key, item]) =>
      key === '__proto__' ? at('unknown key "__proto__"') : walk(item, [...path, key]),
    );
  };
  return walk(yaml.data, []);
}

export interface PolicyFile {
  data: unknown;
  /** Throws the error again: as `file:line: cause` lines, if it is about the file. */
  locate: (error: unknown) => never;
}

export function readPolicyFile(file: string): PolicyFile {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (stats && !stats.isFile()) throw fault(file, 1, 'is not an ordinary file');
  if (stats && stats.size > MOST_BYTES) throw fault(file, 1, TOO_LARGE);
  const yaml = readYaml(file, readTextFile(file));
  const faults = faultsOfValues(yaml);
  if (faults.length > 0) throw inOrder(faults);
  return {
    data: yaml.data,
    locate(error) {
      const fields =
        error instanceof ControlError ? (error.response?.error.fields as FileFault[] | undefined) : undefined;
      if (!fields?.[0]?.path) throw error;
      throw inOrder(
        fields.map(({ path, field, message }) => yaml.faultAt(path, field ? `${field}: ${message}` : message)),
      );
    },
  };
}
