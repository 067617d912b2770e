import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { api, invalid } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Card } from '../components/page.js';

interface RemovalProps {
  name: string;
  path: string;
  next: string;
  effect: string;
}

export function Removal({ name, path, next, effect }: RemovalProps): ReactNode {
  const navigate = useNavigate();
  const remove = useAction(
    (form: FormData) => {
      if (textIn(form, 'name').trim() !== name) throw invalid('name', `type ${name} to go ahead`);
      return api.delete(path);
    },
    () => navigate(next),
  );
  return (
    <Card title="Remove" lead={effect}>
      <Form action={remove} onSubmit={remove.mutate}>
        <Input name="name" label="Its name, to confirm" autoComplete="off" />
        <div className="row">
          <button className="button danger">Remove {name}</button>
        </div>
      </Form>
    </Card>
  );
}
