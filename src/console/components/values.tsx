/** Displays a request's values, and other lists of labelled facts. */
import type { ReactNode } from 'react';
import type { Fields } from '../api/wire.js';
import { Badge } from './badge.js';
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

interface ValuesProps {
  bound: Fields;
  undeclared?: Fields;
  /** What the skill calls its bound fields. An undeclared field always goes by the name that the agent gave it. */
  labels?: Record<string, string>;
}

export function labelIn(labels: Record<string, string>, field: string): string {
  return Object.hasOwn(labels, field) ? labels[field]! : field;
}

/** Every value of a request. */
export function Values({ bound, undeclared = [], labels = {} }: ValuesProps): ReactNode {
  if (bound.length + undeclared.length === 0) return null;
  const row = ([name, json]: Fields[number], isUndeclared: boolean): ReactNode => (
    <div key={`${isUndeclared} ${name}`} className={isUndeclared ? 'undeclared' : undefined}>
      <dt title={name}>
        <Untrusted text={isUndeclared ? name : labelIn(labels, name)} />{' '}
        {isUndeclared && <Badge tone="warning">Undeclared</Badge>}
      </dt>
      <dd>
        <Value json={json} />
      </dd>
    </div>
  );
  return (
    <dl className="facts">
      {bound.map((field) => row(field, false))}
      {undeclared.map((field) => row(field, true))}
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
