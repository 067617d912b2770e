/** The card that asks a model for a second opinion on an import's risks, one batch of operations at a time. */
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { api, type ApiError } from '../../api/client.js';
import { useAction } from '../../api/hooks.js';
import { Figure } from '../../components/figure.js';
import { Card, Failure, Notice } from '../../components/page.js';
import { counted } from '../../components/wording.js';
import type { Operation, Preview } from './draft.js';
import { type Answer, type Opinions, type Verdict, verdictsOf } from './opinions.js';

const TITLE = 'Second opinion (optional)';

type Offer = NonNullable<Preview['second_opinion']>;

interface AskProps {
  preview: Preview;
  opinions: Opinions;
  onOpinions: (more: Opinions) => void;
}

export function AskForOpinions(props: AskProps): ReactNode {
  const offer = props.preview.second_opinion;
  if (offer) return <Asking {...props} offer={offer} />;
  return <Card title={TITLE} lead="No model is configured for this. Whoever runs Countersign can add one." />;
}

async function askAbout(batch: Operation[], { endpoint }: Offer, onOpinions: AskProps['onOpinions']): Promise<void> {
  const operations = batch.map(({ file, approval: { matches }, description, fields }) => ({
    file,
    matches,
    description,
    fields,
  }));
  const none = batch.map(({ file }) => [file, null] as const);
  try {
    const { opinions } = await api.post<Answer>('/v1/skill-imports/opinions', { endpoint, operations });
    onOpinions(new Map([...none, ...opinions.map((each) => [each.file, each] as const)]));
  } catch (error) {
    // The model failed on these. They go last next time, so that one bad batch cannot hold up the rest.
    if ((error as ApiError).status === 502) onOpinions(new Map(none));
    throw error;
  }
}

function Asking({ preview: { operations }, opinions, onOpinions, offer }: AskProps & { offer: Offer }): ReactNode {
  const left = [
    ...operations.filter(({ file }) => !opinions.has(file)),
    ...operations.filter(({ file }) => opinions.get(file) === null),
  ];
  const isStopped = useRef(false);
  const [isStopping, setStopping] = useState(false);
  useEffect(() => () => void (isStopped.current = true), []);
  const ask = useAction(async (wanted: Operation[]) => {
    isStopped.current = false;
    setStopping(false);
    for (let from = 0; from < wanted.length && !isStopped.current; from += offer.batch_size) {
      await askAbout(wanted.slice(from, from + offer.batch_size), offer, onOpinions);
    }
  });
  const stop = (): void => {
    isStopped.current = true;
    setStopping(true);
  };

  const progress = `${operations.length - left.length} of ${counted(operations.length, 'operation')}`;
  const doing = isStopping ? 'Stopping after this request… ' : 'Asking… ';
  return (
    <Card title={TITLE} lead="A model can spot a risk that our guess from names missed. It changes nothing by itself.">
      <p>
        Asking sends each operation’s method, path, file name, description and field names to the model{' '}
        <code className="value">{offer.model}</code> at <code className="value">{offer.endpoint}</code>, in batches of{' '}
        {offer.batch_size}.
      </p>
      <Failure error={ask.error} />
      <div className="row">
        {/* One button for both, so that it keeps the focus. */}
        <button
          type="button"
          className="button"
          aria-disabled={!ask.isPending && left.length === 0}
          onClick={() => (ask.isPending ? stop() : ask.mutate(left))}
        >
          {ask.isPending ? 'Stop asking' : askLabel(left.length, opinions.size > 0)}
        </button>
        <span role="status">
          {ask.isPending && doing}
          {opinions.size > 0 && `It has given an opinion on ${progress}.`}
        </span>
      </div>
      {opinions.size > 0 && <Tally verdicts={[...verdictsOf(operations, opinions).values()]} />}
    </Card>
  );
}

function askLabel(left: number, hasAsked: boolean): string {
  if (left === 0) return 'Nothing is left to ask';
  return hasAsked ? `Ask about the remaining ${counted(left, 'operation')}` : `Ask about ${counted(left, 'operation')}`;
}

function Tally({ verdicts }: { verdicts: Verdict[] }): ReactNode {
  const count = (verdict: Verdict): number => verdicts.filter((each) => each === verdict).length;
  return (
    <>
      <dl className="tiles">
        <Figure label="Higher than ours" value={count('higher')} />
        <Figure label="Lower than ours" value={count('lower')} />
        <Figure label="The same" value={count('same')} />
        <Figure label="No opinion" value={count('none')} />
      </dl>
      {count('higher') + count('lower') > 0 && (
        <p>To see where it disagrees, use “Show” below. You take or leave each opinion by itself.</p>
      )}
      {count('lower') > 0 && (
        <Notice tone="warning" title={`The model would lower the risk of ${counted(count('lower'), 'operation')}`}>
          A lower risk lets more policies approve a request without a person. Text in the document can talk a model into
          this, so check each one yourself.
        </Notice>
      )}
    </>
  );
}
