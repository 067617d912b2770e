/** Displays a request's values, and other lists of labelled facts. */
import type { ReactNode } from 'react';
import { labelIn } from '../../engine/approval-words.js';
import type { Fields } from '../api/wire.js';
import { Badge } from './badge.js';
import { Files, fileFieldsIn } from './files.js';
import { Untrusted } from './untrusted.js';

/**
 * Isolates the direction of each string that could be right-to-left. If only the whole value were isolated, a list of
 * payees could be drawn in a different order from the list of their amounts.
 */
function JsonText({ json }: { json: string }): ReactNode {
  const parts = /^[ -~]*$/.test(json) ? [json] : json.split(/("(?:[^"\\]|\\.)*")/s);
  return parts.map((part, index) => <Untrusted key={index} text={part} />);
}

/** Strings keep their quotes, dimmed, so that `"500"` differs from `500` and leading or trailing spaces show. */
export function Value({ json }: { json: string }): ReactNode {
  const isText = json.startsWith('"');
  return (
    <code className={isText ? 'value quoted' : 'value'}>
      {isText ? <Untrusted text={JSON.parse(json) as string} /> : <JsonText json={json} />}
    </code>
  );
}

/** A value, after the name of the thing that it stands for if it is a known ID. */
export function NamedValue({
  names,
  field: [field, json],
}: {
  names: Record<string, string>;
  field: Fields[number];
}): ReactNode {
  if (!Object.hasOwn(names, field)) return <Value json={json} />;
  return (
    <>
      <strong>
        <Untrusted text={names[field]!} />
      </strong>{' '}
      <Value json={json} />
    </>
  );
}

interface ValuesProps {
  bound: Fields;
  undeclared?: Fields;
  /** What the skill calls its bound fields. An undeclared field always goes by the name that the agent gave it. */
  labels?: Record<string, string>;
  /** The money that a field's number stands for, such as £12.00 for 1200. */
  money?: Record<string, string>;
  /** What a bound field's ID stands for, such as a repository. */
  names?: Record<string, string>;
}

const LONG = 200;

/** Every value of a request. Long ones come last, so that a mail's body cannot push a recipient out of sight. */
export function Values({ bound, undeclared = [], labels = {}, money = {}, names = {} }: ValuesProps): ReactNode {
  if (bound.length + undeclared.length === 0) return null;
  const fileFields = fileFieldsIn(bound);
  const inFiles = fileFields.flatMap(({ fields }) => fields);
  const row = ([name, json]: Fields[number], isUndeclared: boolean): ReactNode => (
    <div key={`${isUndeclared} ${name}`} className={isUndeclared ? 'undeclared' : undefined}>
      <dt title={name}>
        <Untrusted text={labelIn(isUndeclared ? {} : labels, name)} />{' '}
        {isUndeclared && <Badge tone="warning">Undeclared</Badge>}
      </dt>
      <dd>
        <NamedValue names={isUndeclared ? {} : names} field={[name, json]} />
        {!isUndeclared && Object.hasOwn(money, name) && <span className="muted"> = {money[name]}</span>}
      </dd>
    </div>
  );
  const lengthOf = ({ field }: { field: Fields[number] }): number => Math.max(field[1].length, LONG);
  const rows = [
    ...bound.filter(([name]) => !inFiles.includes(name)).map((field) => ({ field, isUndeclared: false })),
    ...undeclared.map((field) => ({ field, isUndeclared: true })),
  ].toSorted((a, b) => lengthOf(a) - lengthOf(b));
  const short = rows.filter((each) => lengthOf(each) === LONG);
  return (
    <dl className="facts">
      {short.map(({ field, isUndeclared }) => row(field, isUndeclared))}
      {fileFields.map(({ fields: [name = ''], files }) => (
        <div key={name}>
          <dt title={name}>
            <Untrusted text={labelIn(labels, name)} />
          </dt>
          <dd>
            <Files files={files} />
          </dd>
        </div>
      ))}
      {rows.slice(short.length).map(({ field, isUndeclared }) => row(field, isUndeclared))}
    </dl>
  );
}

/** Labelled facts. One that is null, undefined or false is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([label, value]) =>
          (value ?? false) !== false && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
