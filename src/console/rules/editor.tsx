/** The page for editing, previewing and publishing spend rules. */
import { type ReactNode, useRef, useState } from 'react';
import { useNavigate } from 'react-router';
import { api } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { Ask } from '../components/confirm.js';
import { Input, Select, TextArea } from '../components/fields.js';
import { useFilters } from '../components/filters.js';
import { Form } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Page } from '../components/page.js';
import { useUnsavedWork } from '../components/unsaved.js';
import { Changes } from './changes.js';
import { Drafting } from './drafting.js';
import { KINDS } from './kinds.js';
import { PastEvents } from './past-events.js';
import { ReadOnly } from './read-only.js';
import { RuleFields } from './rule-fields.js';
import {
  blankRule,
  rethrowWithFormLabels,
  bundleFromDraft,
  type BundleDraft,
  bundleDraftOf,
  contentsOf,
  type RuleDraft,
  ruleDraftOf,
  withRule,
} from './typed.js';
import { type Bundle, type Preview, type Rule, type Settings, useBundle, useSettings } from './views.js';

export function EditorPage(): ReactNode {
  const settings = useSettings();
  return (
    <Page
      title="Edit spend rules"
      lead="Nothing changes until you publish a new version."
      back={['/rules', 'Spend rules']}
      narrow
    >
      <Loaded from={settings}>
        {(loaded) => (
          <ReadOnly settings={loaded}>
            <Start settings={loaded} />
          </ReadOnly>
        )}
      </Loaded>
    </Page>
  );
}

/** Fixes the starting version when the page opens, so that the user's edits survive someone else's publishing. */
function Start({ settings }: { settings: Settings }): ReactNode {
  const [{ from }] = useFilters('from');
  const [activeAtFirst] = useState(settings.active_version);
  const version = from || activeAtFirst;
  const start = useBundle(version);
  const editor = (bundle?: Bundle): ReactNode => <Editor start={bundle} settings={settings} replaces={activeAtFirst} />;
  return version === null ? editor() : <Loaded from={start}>{editor}</Loaded>;
}

interface EditorProps {
  start: Bundle | undefined;
  settings: Settings;
  /** The version that was in force when the page opened. */
  replaces: string | null;
}

function Editor({ start, settings, replaces }: EditorProps): ReactNode {
  const [untouched] = useState(() => bundleDraftOf(start));
  const [draft, setDraft] = useState(untouched);
  const [newest, setNewest] = useState<number>();
  const run = useAction((tried: BundleDraft) =>
    api.post<Preview>('/v1/rule-bundles/preview', bundleFromDraft(tried)).catch(rethrowWithFormLabels),
  );
  const navigate = useNavigate();
  const publish = useAction(
    () => api.post('/v1/rule-bundles', { ...bundleFromDraft(draft), replaces }),
    () => navigate('/rules'),
  );
  const [isAsking, setAsking] = useState(false);
  // The form would count a run over past events as a save.
  useUnsavedWork(() => contentsOf(draft) !== contentsOf(untouched));

  const add = (rule: RuleDraft): void => {
    setDraft(withRule(draft, rule));
    setNewest(rule.key);
  };
  const runPreview = (): void => {
    publish.reset();
    run.mutate(draft);
  };
  // Any edit discards the preview, so the user can publish only what they have previewed.
  const preview = run.variables === draft ? run.data : undefined;
  return (
    <>
      <Drafting isOffered={settings.drafts} onAdd={(rule) => add(ruleDraftOf(rule))} />
      <Form savesNothing action={publish.isIdle ? run : publish} onSubmit={runPreview}>
        <Rules rules={draft.rules} newest={newest} onAdd={add} onChange={(rules) => setDraft({ ...draft, rules })} />
        <Card title="Rates and version">
          <div className="columns">
            <TextArea
              name="usd_per_unit"
              label="Exchange rates"
              hint="US dollars for one unit, a currency to a line: EUR 1.08."
              className="code"
              rows={Math.min(10, Math.max(3, draft.rates.split('\n').length))}
              value={draft.rates}
              onChange={({ target }) => setDraft({ ...draft, rates: target.value })}
            />
            <Input
              name="version"
              label="New version"
              hint={`A name not used before.${settings.active_version ? ` ${settings.active_version} is in force.` : ''}`}
              value={draft.version}
              onChange={({ target }) => setDraft({ ...draft, version: target.value })}
            />
          </div>
          <div className="row">
            <button className={preview ? 'button' : 'button primary'}>Run over past events</button>
            <span className="muted" role="status">
              {preview ? 'The results are below.' : 'You can publish once you have seen the results.'}
            </span>
          </div>
        </Card>
        {preview && (
          <>
            <Changes to={preview.bundle} active={settings.active_version} />
            <PastEvents preview={preview} />
            <div className="row">
              <button type="button" className="button primary" onClick={() => setAsking(true)}>
                Publish version {preview.bundle.version}
              </button>
            </div>
          </>
        )}
      </Form>
      {isAsking && (
        <Ask
          title={`Publish version ${draft.version.trim()}?`}
          verb="Put it in force"
          tone="primary"
          onClose={() => setAsking(false)}
          onConfirm={() => {
            setAsking(false);
            publish.mutate();
          }}
        >
          <p>
            It is in force at once{replaces !== null && `, in place of version ${replaces}`}. A published version cannot
            be changed or deleted. Past decisions stand.
          </p>
        </Ask>
      )}
    </>
  );
}

interface RulesProps {
  rules: RuleDraft[];
  newest: number | undefined;
  onAdd: (rule: RuleDraft) => void;
  onChange: (rules: RuleDraft[]) => void;
}

function Rules({ rules, newest, onAdd, onChange }: RulesProps): ReactNode {
  const kind = useRef<HTMLSelectElement>(null);
  const remove = (index: number): void => {
    onChange(rules.toSpliced(index, 1));
    kind.current?.focus({ preventScroll: true });
  };
  return (
    <Card
      title="Rules"
      lead={rules.length > 0 ? 'Open a rule to change it. Their order does not matter.' : 'There are none yet.'}
    >
      {rules.length > 0 && (
        <ul className="ruled">
          {rules.map((rule, index) => (
            <li key={rule.key}>
              <RuleFields
                rule={rule}
                path={`rules[${index}]`}
                isNew={rule.key === newest}
                onChange={(changed) => onChange(rules.with(index, changed))}
                onRemove={() => remove(index)}
              />
            </li>
          ))}
        </ul>
      )}
      <div className="rule-controls">
        <Select
          ref={kind}
          name="kind"
          label="Kind of rule"
          options={Object.entries(KINDS).map(([name, { label }]) => [name, label])}
        />
        <button type="button" className="button" onClick={() => onAdd(blankRule(kind.current!.value as Rule['kind']))}>
          Add rule
        </button>
      </div>
    </Card>
  );
}
