/** The searchable list of operations in an import. */
import { type ReactNode, useRef, useState } from 'react';
import { Badge, RiskBadge } from '../../components/badge.js';
import { Input, Select } from '../../components/fields.js';
import { Card, Empty } from '../../components/page.js';
import { Untrusted } from '../../components/untrusted.js';
import { toWhole } from '../../components/whole-units.js';
import { inWords } from '../../components/wording.js';
import { payeeOf } from './approval.js';
import type { Approval, Edits, Operation } from './draft.js';
import { GateForm } from './gate-form.js';
import { OpinionBeside } from './opinion-beside.js';
import type { Opinion, Opinions, Verdict } from './opinions.js';

const PAGE_SIZE = 25;

interface OperationsProps {
  operations: Operation[];
  edits: Edits;
  /** The files that the newer document changed. */
  changed: Set<string>;
  opinions: Opinions;
  /** By file, how each opinion compares with our suggestion. */
  verdicts: Map<string, Verdict>;
  /** The file that is being edited. */
  open: string | undefined;
  onOpen: (file: string | undefined) => void;
  onEdit: (file: string, edit: Approval | null) => void;
}

export function Operations({ operations, edits, changed, opinions, verdicts, ...editing }: OperationsProps): ReactNode {
  const { open } = editing;
  const [{ search, show, limit }, setView] = useState({ search: '', show: 'Every operation', limit: PAGE_SIZE });
  const judged =
    (...wanted: Verdict[]) =>
    ({ file }: Operation): boolean =>
      wanted.some((each) => each === verdicts.get(file));
  const filters: Record<string, (operation: Operation) => boolean> = {
    'Every operation': () => true,
    'With something to check': ({ notes }) => notes.length > 0,
    'With an amount': ({ approval }) => approval.amount !== undefined,
    'Needing approval': ({ treatment }) => treatment === 'gate',
    'With no gate': ({ treatment }) => treatment !== 'gate',
    'Edited here': ({ file }) => file in edits,
    ...(changed.size > 0 && { 'Changed by this document': ({ file }: Operation) => changed.has(file) }),
    ...(verdicts.size > 0 && {
      'Where the model disagrees': judged('higher', 'lower'),
      'Where the model says higher': judged('higher'),
      'Where the model says lower': judged('lower'),
      'Where the model gave no opinion': judged('none'),
    }),
  };
  const mentions = ({ approval, summary }: Operation): boolean =>
    `${approval.matches} ${approval.requires} ${summary}`.toLowerCase().includes(search.trim().toLowerCase());
  const found = operations.filter((operation) => filters[show]?.(operation) && mentions(operation));
  // Always show the open operation, so that a search cannot remove a form that the user is editing.
  const shown = new Set([...found.slice(0, limit), ...operations.filter(({ file }) => file === open)]);

  return (
    <Card title="Operations" lead={<span role="status">{`${found.length} of ${operations.length}`}</span>}>
      <div className="columns">
        <Input
          name="search"
          label="Search"
          type="search"
          value={search}
          onChange={({ target }) => setView({ search: target.value, show, limit: PAGE_SIZE })}
        />
        <Select
          name="show"
          label="Show"
          options={Object.keys(filters).map((name) => [name, name])}
          value={show}
          onChange={({ target }) => setView({ search, show: target.value, limit: PAGE_SIZE })}
        />
      </div>
      {shown.size === 0 && <Empty title="No operation matches">Clear the search, or show every operation.</Empty>}
      <ul className="ruled">
        {[...shown].map((operation) => (
          <Row
            key={operation.file}
            isEdited={operation.file in edits}
            opinion={opinions.get(operation.file)}
            operation={operation}
            {...editing}
          />
        ))}
      </ul>
      {found.length > limit && (
        <button
          type="button"
          className="button more"
          onClick={() => setView({ search, show, limit: limit + 4 * PAGE_SIZE })}
        >
          Show more
        </button>
      )}
    </Card>
  );
}

type RowProps = Pick<OperationsProps, 'open' | 'onOpen' | 'onEdit'> & {
  operation: Operation;
  isEdited: boolean;
  opinion: Opinion | null | undefined;
};

function Row({ operation, isEdited, opinion, open, onOpen, onEdit }: RowProps): ReactNode {
  const { file, summary, notes, treatment, approval } = operation;
  const row = useRef<HTMLLIElement>(null);
  const close = (edit?: Approval | null): void => {
    if (edit !== undefined) onEdit(file, edit);
    onOpen(undefined);
    row.current?.focus();
  };
  return (
    <li className="stack tight" ref={row} tabIndex={-1}>
      <div className="spread">
        <h3>
          <code className="value">{approval.matches}</code>
        </h3>
        <div className="row">
          {isEdited && <Badge tone="info">Edited</Badge>}
          {treatment === 'gate' && <RiskBadge risk={approval.risk ?? 'high'} />}
          {treatment !== 'gate' && <Badge>{treatment === 'pass' ? 'No approval' : 'Not listed'}</Badge>}
          <button
            type="button"
            className="button small"
            aria-expanded={open === file}
            disabled={open !== undefined}
            onClick={() => onOpen(file)}
          >
            Edit<span className="visually-hidden"> {approval.matches}</span>
          </button>
        </div>
      </div>
      {summary && (
        <p className="muted">
          <Untrusted text={summary} />
        </p>
      )}
      {open !== file && treatment === 'gate' && <Gate {...operation} />}
      {!isEdited &&
        notes.map((note) => (
          <p key={note} className="small">
            <Badge tone="warning">Check</Badge> <Untrusted text={note} />
          </p>
        ))}
      {opinion !== undefined && (
        <OpinionBeside {...{ operation, opinion }} canTake={open === undefined} onTake={close} />
      )}
      {open === file && <GateForm operation={operation} onClose={close} />}
    </li>
  );
}

function Gate({ approval }: Operation): ReactNode {
  const { requires, auto, binds, free = [], amount, bands = {}, show = {} } = approval;
  const levels = Object.entries(bands).flatMap(([level, under]) =>
    amount && under ? `${level} under ${toWhole(under, amount.minor_units)} ${amount.currency}` : [],
  );
  const lines = {
    Kind: auto === 'never' ? [inWords(requires), 'always a person'] : [inWords(requires)],
    Shown: binds,
    'Shown first': Object.values(show),
    Payee: payeeOf(approval),
    Ignored: free,
    Amount: amount ? [`${amount.field} in ${amount.currency}`, ...levels] : [],
  };
  return (
    <div className="small">
      {Object.entries(lines).map(
        ([label, items]) =>
          items.length > 0 && (
            <p key={label}>
              <span className="muted">{label}:</span> <Untrusted text={items.join(', ')} />
            </p>
          ),
      )}
    </div>
  );
}
