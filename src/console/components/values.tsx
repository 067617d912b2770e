import type { ReactNode } from 'react';
import type { Fields } from '../api/wire.js';
import { Badge } from './badge.js';
import { Untrusted } from './untrusted.js';

/** Text keeps its quotes, dimmed, so that `"500"` cannot pass for `500`, nor a blank at either end go unseen. */
export function Value({ json }: { json: string }): ReactNode {
  const isText = json.startsWith('"');
  return (
    <code className={isText ? 'value quoted' : 'value'}>
      <Untrusted text={isText ? (JSON.parse(json) as string) : json} />
    </code>
  );
}

/** Every value of a request, whole. */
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
