/** The card that asks a model to draft a spend rule from plain language. */
import type { ReactNode } from 'react';
import { api } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { TextArea } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Card, Notice } from '../components/page.js';
import { useUnsavedWork } from '../components/unsaved.js';
import { Untrusted } from '../components/untrusted.js';
import { RuleWords } from './rule-words.js';
import type { Rule } from './views.js';

const TITLE = 'Draft a rule from plain language';

export function Drafting({ isOffered, onAdd }: { isOffered: boolean; onAdd: (rule: Rule) => void }): ReactNode {
  const draft = useAction((text: string) =>
    api.post<{ rule: Rule | null; message: string }>('/v1/rule-drafts', { text }),
  );
  useUnsavedWork(() => Boolean(draft.data?.rule));
  if (!isOffered) {
    return <Card title={TITLE} lead="No model is configured for this. Whoever runs Countersign can add one." />;
  }
  const { rule, message = '' } = draft.data ?? {};
  return (
    <Card title={TITLE} lead="A model turns your words into a rule for you to check. It takes no part in a verdict.">
      <Form action={draft} onSubmit={(form) => draft.mutate(textIn(form, 'text'))}>
        <TextArea name="text" label="The rule in your words" hint="For example: flag any hotel stay over $600." />
        <div className="row">
          <button className="button">{draft.isPending ? 'Drafting…' : 'Draft it'}</button>
        </div>
      </Form>
      <div role="status" className="rule-status">
        {rule === null && (
          <Notice tone="warning" title="No rule can say this">
            <Untrusted text={message} />
          </Notice>
        )}
        {rule && (
          <div className="rule-result stack">
            <RuleWords rule={rule} />
            <p className="muted small">
              <Untrusted text={message} />
            </p>
            <div className="row">
              <button
                type="button"
                className="button primary"
                onClick={() => {
                  onAdd(rule);
                  draft.reset();
                }}
              >
                Add it to the rules
              </button>
            </div>
          </div>
        )}
      </div>
    </Card>
  );
}
