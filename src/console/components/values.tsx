import type { ReactNode } from 'react';
import type { Fields } from '../api/wire.js';
import { Badge } from './badge.js';
import { Untrusted } from './untrusted.js';

/**
 * Each string that could run right to left keeps its direction to itself. Isolated only as a whole, a list of payees
 * would be drawn in another order than the list of their amounts.
 */
function Structure({ json }: { json: string }): ReactNode {
  const parts = /^[ -~]*$/.test(json) ? [json] : json.split(/("(?:[^"\\]|\\.)*")/s);
  return parts.map((part, index) => <Untrusted key={index} text={part} />);
}

/** Text keeps its quotes, dimmed, so that `"500"` cannot pass for `500`, nor a blank at either end go unseen. */
export function Value({ json }: { json: string }): ReactNode {
  const isText = json.startsWith('"');
  return (
    <code className={isText ? 'value quoted' : 'value'}>
      {isText ? <Untrusted text={JSON.parse(json) as string} /> : <Structure json={json} />}
    </code>
  );
}

/** Every value of a request. */
export function Values({ bound, undeclared = [] }: { bound: Fields; undeclared?: Fields }): ReactNode {
  if (bound.length + undeclared.length === 0) return null;
  const row = ([name, json]: Fields[number], isUndeclared: boolean): ReactNode => (
    <div key={`${isUndeclared} ${name}`} className={isUndeclared ? 'undeclared' : undefined}>
      <dt>
        <Untrusted text={name} /> {isUndeclared && <Badge tone="warning">Undeclared</Badge>}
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
