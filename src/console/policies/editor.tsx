/** The pages for writing and editing a policy in full. */
import { type ReactNode, useState } from 'react';
import { useNavigate, useParams, useSearchParams } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import type { Problem } from '../api/problems.js';
import { useMe } from '../api/session.js';
import { Form } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Term } from '../components/term.js';
import { PermissionNotice } from './authority.js';
import { NoCeiling } from './ceiling.js';
import { Conditions } from './conditions.js';
import { Coverage } from './coverage.js';
import { type Draft, draftOf, newDraft, termsOf } from './draft.js';
import { Caps, Scope } from './editor-sections.js';
import { usePreview } from './preview.js';
import {
  beforeSaving,
  isConfirmed,
  ModeChoice,
  needsOthers,
  ReadBack,
  saveOnLabel,
  StopsUntilConfirmed,
} from './read-back.js';
import { Disagreement, Replay } from './replay.js';
import { BACK, CHOICES, type Choices, POLICIES, type Policy } from './words.js';

const FIELD_LABELS: Record<string, string> = {
  requires: 'Kind',
  matches: 'Operation',
  agent_id: 'Agent',
  max_risk: 'Highest risk',
  except: 'Except',
  conditions: 'Conditions',
  limit: 'Each one under',
  limits: 'Each one under',
  per_turn: 'Requests in one run',
  per_day: 'Requests a day',
  daily_totals: 'Total a day',
  sum_per_day: 'Sum a day',
  expires_at: 'Ends on',
};

export function NewPolicy(): ReactNode {
  return (
    <Page title="Write a policy" back={BACK}>
      <Loaded from={useGet<Choices>(CHOICES)}>{(choices) => <Editor choices={choices} />}</Loaded>
    </Page>
  );
}

export function EditPolicy(): ReactNode {
  const { id = '' } = useParams();
  const choices = useGet<Choices>(CHOICES);
  // The `?` gives this query its own cache key, so the form never starts from the policy page's older copy.
  const policy = useGet<Policy>(at`/v1/approval-policies/${id}?`, { fresh: true });
  return (
    <Page
      title="Edit the policy"
      back={[at`/policies/${id}`, 'The policy']}
      lead="What it has approved today still counts, and you become its author."
    >
      <Loaded from={policy}>
        {(loaded) => <Loaded from={choices}>{(all) => <Editor choices={all} policy={loaded} />}</Loaded>}
      </Loaded>
    </Page>
  );
}

function describeProblem(problem: Problem): string {
  const [, part = '', index] = /^(\w*)(?:\[(\d+))?/.exec(problem.field)!;
  return `${index && part === 'conditions' ? `Condition ${Number(index) + 1}` : (FIELD_LABELS[part] ?? part)}: ${problem.message}.`;
}

function Editor({ choices, policy }: { choices: Choices; policy?: Policy }): ReactNode {
  const { canDelegate } = useMe();
  const navigate = useNavigate();
  const [search] = useSearchParams();
  // The version that the form started from, so that a save cannot undo what someone else has changed since.
  const [before] = useState(policy);
  const [draft, setDraft] = useState(() => (before ? draftOf(choices, before) : newDraft(search)));
  const editing = { choices, draft, change: (changes: Partial<Draft>) => setDraft({ ...draft, ...changes }) };
  const requestBody = (): unknown => termsOf(choices, draft, before);
  const preview = usePreview(`${POLICIES}/preview`, requestBody);
  const { evidence, error, isOutdated } = preview;
  const save = useAction(
    () =>
      before ? api.put<Policy>(`${POLICIES}/${before.id}`, requestBody()) : api.post<Policy>(POLICIES, requestBody()),
    ({ id }) => navigate(`/policies/${id}`),
  );

  // This goes by the policy as it was opened, so that what has been typed is not lost if someone revokes it meanwhile.
  if (before?.status === 'revoked' || before?.effect === 'exclude') {
    return (
      <Notice tone="neutral" title="This cannot be edited">
        {before.status === 'revoked' ? (
          'It is revoked, which is final.'
        ) : (
          <>
            An <Term of="exclusion" /> stands as written until it is revoked.
          </>
        )}
      </Notice>
    );
  }

  const isExclusion = draft.effect === 'exclude';
  const problems = error && (error.fields.map(describeProblem).join(' ') || error.message);
  const pending = <p className="muted">{problems ? `Not ready yet. ${problems}` : 'Working it out…'}</p>;
  return (
    <>
      <NoCeiling />
      <PermissionNotice choices={choices} what="save a policy, but you can try one here" />
      <Form
        action={save}
        confirm={() => canDelegate && !isExclusion && beforeSaving(draft.mode, preview)}
        onSubmit={() => canDelegate && save.mutate()}
      >
        <div className="policy-editor">
          <div className="stack">
            <Scope {...editing} isNew={!before} />
            {!isExclusion && <Conditions {...editing} />}
            {!isExclusion && <Caps {...editing} />}
          </div>
          {/* On a wide screen this scrolls by itself, so the keyboard must be able to reach it. */}
          <div className="stack" role="group" aria-label="What it would do" tabIndex={0}>
            <Card title="What it covers" lead={!isExclusion && "Once it is on, beside today's other policies."}>
              <div className="policy-preview" aria-busy={isOutdated}>
                {evidence ? <Coverage of={evidence.coverage} isExclusion={isExclusion} /> : pending}
              </div>
            </Card>
            {!isExclusion && (
              <Card
                title="Against past requests"
                lead="The last fifty, judged as if it were on. It follows as you type."
              >
                <div className="stack policy-preview" aria-busy={isOutdated}>
                  {evidence ? <Replay evidence={evidence} /> : pending}
                </div>
              </Card>
            )}
          </div>
          <Card title="Read it back">
            <div className="stack policy-preview" aria-busy={isOutdated}>
              {evidence ? <ReadBack of={evidence} /> : pending}
              {evidence && <Disagreement evidence={evidence} />}
              {before && isConfirmed(before) && needsOthers(evidence) && <StopsUntilConfirmed />}
            </div>
            {canDelegate && !isExclusion && (
              <ModeChoice mode={draft.mode} onChange={(mode) => editing.change({ mode })} />
            )}
            {canDelegate && (
              <div>
                <SteadyButton type="submit" className="button primary" disabled={isOutdated}>
                  {isExclusion ? 'Save the exclusion' : draft.mode === 'on' ? saveOnLabel(evidence) : 'Save in trial'}
                </SteadyButton>
              </div>
            )}
          </Card>
        </div>
      </Form>
    </>
  );
}
