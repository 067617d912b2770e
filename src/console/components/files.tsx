/** Shows the files of a request one by one. A gate binds a file whole, or each of its four properties by itself. */
import type { ReactNode } from 'react';
import {
  fieldsOfFile,
  FILE_MEMBERS,
  filesAmong,
  isWholeFile,
  type UploadedFile,
} from '../../engine/request/file-fields.js';
import type { Fields } from '../api/wire.js';
import { Untrusted } from './untrusted.js';

export interface FileField {
  /** The fields that `files` stands for. The first holds their names. */
  fields: string[];
  files: UploadedFile[];
}

const isFile = (file: Record<keyof UploadedFile, unknown>): file is UploadedFile =>
  typeof file.name === 'string' &&
  typeof file.type === 'string' &&
  Number.isSafeInteger(file.size) &&
  typeof file.sha256 === 'string' &&
  /^[\da-f]{64}$/.test(file.sha256);

/** Leaves out fields that only look like a file's, so that they are shown exactly as they are. */
export function fileFieldsIn(bound: Fields): FileField[] {
  return [...wholeFilesIn(bound), ...splitFilesIn(new Map(bound))];
}

function wholeFilesIn(bound: Fields): FileField[] {
  return bound.flatMap(([field, json]) => {
    if (!isWholeFile(json.replace(/\]$/, ''))) return [];
    const files = [JSON.parse(json) as UploadedFile | null].flat();
    const isExact = (file: UploadedFile | null): file is UploadedFile => !!file && isFile(file);
    // Writing them again shows that they have no other property.
    const isAll = [json, `[${json}]`].includes(JSON.stringify(files, [...FILE_MEMBERS]));
    return isAll && files.every(isExact) ? [{ fields: [field], files }] : [];
  });
}

function splitFilesIn(values: Map<string, string>): FileField[] {
  return filesAmong([...values.keys()]).flatMap((field) => {
    const fields = fieldsOfFile(field);
    const lists = fields.map((each) => [JSON.parse(values.get(each) ?? 'null') as unknown].flat());
    const [names = [], types = [], sizes = [], hashes = []] = lists;
    const files = names.map((name, index) => ({ name, type: types[index], size: sizes[index], sha256: hashes[index] }));
    const isWhole = files.length > 0 && lists.every(({ length }) => length === files.length);
    return isWhole && files.every(isFile) ? [{ fields, files }] : [];
  });
}

export function Files({ files }: Pick<FileField, 'files'>): ReactNode {
  return (
    <>
      <ul className="files">
        {files.map(({ name, type, size, sha256 }, index) => (
          <li key={index}>
            <code className="value quoted">
              <Untrusted text={name} />
            </code>{' '}
            {size.toLocaleString('en')} {size === 1 ? 'byte' : 'bytes'}, <Untrusted text={type || 'no type'} />
            <div className="muted small">SHA-256 {sha256}</div>
          </li>
        ))}
      </ul>
      <div className="muted small">A file’s content is not shown. The agent chose its name and its type.</div>
    </>
  );
}
