/** The import wizard's later steps: reviewing the suggested gates, and publishing the skill. */
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { useNavigate } from 'react-router';
import { api, at } from '../../api/client.js';
import { useAction } from '../../api/hooks.js';
import { Badge } from '../../components/badge.js';
import { Discard } from '../../components/discard.js';
import { Figure } from '../../components/figure.js';
import { Form } from '../../components/form.js';
import { Card, Notice } from '../../components/page.js';
import { Untrusted } from '../../components/untrusted.js';
import { Facts } from '../../components/values.js';
import { counted } from '../../components/wording.js';
import { replacing } from '../replacing.js';
import { asEdited, type Edits, isWrite, type Preview, type Source } from './draft.js';
import { Operations } from './operations.js';
import { type Opinions, verdictsOf } from './opinions.js';
import { AskForOpinions } from './ask-for-opinions.js';

const UNLISTED = { ask: 'Waits for a person', refuse: 'Is refused', allow: 'Is sent with no approval' };
const CHANGES = { added: ['info', 'New'], changed: ['warning', 'Changed'], gone: ['neutral', 'Gone'] } as const;

interface ReviewProps {
  source: Source;
  preview: Preview;
  onBack: () => void;
}

export function Review({ source, preview, onBack }: ReviewProps): ReactNode {
  const navigate = useNavigate();
  const [edits, setEdits] = useState<Edits>({});
  const [opinions, setOpinions] = useState<Opinions>(new Map());
  const [open, setOpen] = useState<string>();
  const top = useRef<HTMLDivElement>(null);
  useEffect(() => top.current?.focus(), []);
  const [isAsking, setAsking] = useState(false);
  const hasEdits = Object.keys(edits).length > 0 || open !== undefined;

  const { replaces, description, hosts, unlisted, notes, changes } = preview;
  const publish = useAction(
    () => api.post('/v1/skill-imports', { ...source, replaces, edits }),
    () => navigate(at`/skills/${source.name}`),
  );
  const operations = preview.operations.map((operation) => asEdited(operation, edits));
  const gates = operations.filter(({ treatment }) => treatment === 'gate');
  const passing = operations.filter(({ treatment }) => treatment === 'pass');
  const writes = passing.filter(isWrite).length;
  const withRisk = (risk: string): number => gates.filter(({ approval }) => approval.risk === risk).length;

  return (
    <div className="stack" ref={top} tabIndex={-1}>
      {replaces && (
        <Notice tone="warning" title={`There is already a skill named ${source.name}`}>
          Publishing replaces it, for every agent that has it. To keep both, start a new import under another name.
        </Notice>
      )}
      <Card title="2. Review the suggestions" lead={<Untrusted text={description} />}>
        <dl className="tiles">
          <Figure label="High risk" value={withRisk('high')} />
          <Figure label="Medium risk" value={withRisk('medium')} />
          <Figure label="Low risk" value={withRisk('low')} />
          <Figure label="No approval" value={passing.length} />
        </dl>
        <Facts of={{ Skill: source.name, Hosts: hosts.join(', '), 'Any other write': UNLISTED[unlisted] }} />
        {notes.map((note) => (
          <Notice key={note} tone="warning">
            <Untrusted text={note} />
          </Notice>
        ))}
      </Card>
      {replaces && <Changes changes={changes} />}
      <AskForOpinions
        {...{ preview, opinions }}
        onOpinions={(more) => setOpinions((earlier) => new Map([...earlier, ...more]))}
      />
      <Operations
        {...{ operations, edits, open, opinions }}
        verdicts={verdictsOf(preview.operations, opinions)}
        changed={new Set(changes.map(({ file }) => file))}
        onOpen={setOpen}
        onEdit={(file, edit) => setEdits({ ...edits, [file]: edit })}
      />
      <Form
        action={publish}
        onSubmit={() => publish.mutate()}
        confirm={() => replaces !== null && replacing(source.name)}
      >
        <Card title="3. Confirm">
          <p>
            An agent with this skill can reach {hosts.join(', ')}. {counted(gates.length, 'operation')} will need
            approval, and {counted(passing.length - writes, 'read')} and {counted(writes, 'write')} will be sent without
            it.
          </p>
          {open && <Notice tone="warning">An operation is open above. Keep or discard its changes first.</Notice>}
          <div className="row">
            <button className="button primary" disabled={open !== undefined}>
              Publish {source.name} with {counted(gates.length, 'gate')}
            </button>
            <button type="button" className="button" onClick={() => (hasEdits ? setAsking(true) : onBack())}>
              Start again
            </button>
            <span role="status">{publish.isPending && 'Publishing…'}</span>
          </div>
        </Card>
      </Form>
      {isAsking && <Discard verb="Start again" onStay={() => setAsking(false)} onDiscard={onBack} />}
    </div>
  );
}

function Changes({ changes }: Pick<Preview, 'changes'>): ReactNode {
  return (
    <Card title="What changed" lead={changes.length === 0 && 'Nothing, since the last import.'}>
      <ul className="ruled">
        {changes.map(({ kind, file, operation, details }) => (
          <li key={`${kind} ${file}`} className="stack tight">
            <div className="spread">
              <code className="value">{operation ?? file}</code>
              <Badge tone={CHANGES[kind][0]}>{CHANGES[kind][1]}</Badge>
            </div>
            {details.map((detail) => (
              <p key={detail} className="muted small">
                <Untrusted text={detail} />
              </p>
            ))}
          </li>
        ))}
      </ul>
    </Card>
  );
}
