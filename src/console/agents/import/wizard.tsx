/** The wizard that imports a skill from an OpenAPI document. */
import { type ReactNode, useState } from 'react';
import { useParams } from 'react-router';
import { api, at, invalid } from '../../api/client.js';
import { useAction } from '../../api/hooks.js';
import { Input, Select } from '../../components/fields.js';
import { Form, textIn } from '../../components/form.js';
import { Card, Page } from '../../components/page.js';
import { Term } from '../../components/term.js';
import { useUnsavedWork } from '../../components/unsaved.js';
import type { Preview, Source } from './draft.js';
import { Review } from './review.js';

const MAX_MIB = 32;

type Previewed = { source: Source; preview: Preview };

export function ImportSkill(): ReactNode {
  const { id } = useParams();
  const [previewed, setPreviewed] = useState<Previewed>();
  return (
    <Page
      title={id ? 'Import a newer document' : 'Import from OpenAPI'}
      lead={
        <>
          Countersign suggests a <Term of="gate" /> for each operation. Nothing is published until you confirm.
        </>
      }
      back={id ? [at`/skills/${id}`, 'The skill'] : ['/skills', 'Skills']}
      narrow
    >
      {/* Hidden instead of unmounted, so that the file is still selected if the user goes back. */}
      <div hidden={previewed !== undefined}>
        <SourceForm id={id} onPreview={setPreviewed} />
      </div>
      {previewed && <Review {...previewed} onBack={() => setPreviewed(undefined)} />}
    </Page>
  );
}

function SourceForm({ id, onPreview }: { id: string | undefined; onPreview: (it: Previewed) => void }): ReactNode {
  const suggest = useAction(async (form: FormData) => {
    const given = (name: string): string | undefined => textIn(form, name).trim() || undefined;
    const source = {
      document: await textOf(form.get('document') as File),
      name: id ?? given('name') ?? '',
      server: given('server'),
      currency: given('currency'),
      units: given('units'),
    };
    return { source, preview: await api.post<Preview>('/v1/skill-imports/preview', source) };
  }, onPreview);

  // The form counts the preview as a save, but nothing is saved until the last step.
  useUnsavedWork(() => suggest.isSuccess);

  const remembered = id ? ' Leave it empty to keep what the last import was given.' : '';
  return (
    <Form action={suggest} onSubmit={suggest.mutate}>
      <Card title="1. Choose the document" lead={id && `Your edits to ${id} are kept.`}>
        <Input
          name="document"
          label="Document"
          type="file"
          hint={`OpenAPI 3.0, 3.1, 3.2 or Swagger 2.0, as JSON or YAML, up to ${MAX_MIB} MiB. References to other files are not followed.`}
        />
        {!id && <Input name="name" label="Name of the skill" hint="Such as payments." autoCapitalize="none" />}
        <Input
          name="server"
          label="Server (optional)"
          inputMode="url"
          hint={`Where the API is, if the document does not say or names another.${remembered}`}
        />
        <Input
          name="currency"
          label="Currency (optional)"
          hint={`Such as GBP, for amounts whose currency the document does not fix.${remembered}`}
        />
        <Select
          name="units"
          label="Integer amounts count (optional)"
          options={[
            ['', id ? 'What the last import was given' : 'I do not know'],
            ['minor', 'Minor units, such as cents'],
            ['whole', 'Whole units, such as dollars'],
          ]}
          hint="For amounts whose units the document does not state. Without it, their gates get no amount."
        />
      </Card>
      <div className="row">
        <button className="button primary">Suggest gates</button>
        <span role="status">{suggest.isPending && 'Reading the document…'}</span>
      </div>
    </Form>
  );
}

async function textOf(file: File): Promise<string> {
  if (file.name === '') throw invalid('document', 'choose a file');
  if (file.size > MAX_MIB * 2 ** 20) throw invalid('document', `may have at most ${MAX_MIB} MiB`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    throw invalid('document', 'cannot be read as UTF-8 text. Save it as UTF-8, and choose it again');
  }
}
