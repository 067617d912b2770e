/** The form for editing one operation's gate during an import. */
import { type ReactNode, useState } from 'react';
import { api } from '../../api/client.js';
import { useAction } from '../../api/hooks.js';
import { Group, Input, type Option, Select, Tick } from '../../components/fields.js';
import { Form } from '../../components/form.js';
import { Notice } from '../../components/page.js';
import { Untrusted } from '../../components/untrusted.js';
import { toWhole } from '../../components/whole-units.js';
import { approvalIn, bindsWith, choosableFields } from './approval.js';
import { type Approval, isWrite, type Operation } from './draft.js';
import { QueueFields } from './queue-fields.js';

const RISKS: Option[] = [
  ['high', 'High'],
  ['medium', 'Medium'],
  ['low', 'Low'],
];
const ROLES: Option[] = [
  ['bound', 'Shown and recorded'],
  ['free', 'Ignored'],
  ['undeclared', 'Not expected'],
];

interface GateFormProps {
  operation: Operation;
  /** Called with no argument if the changes are discarded. */
  onClose: (edit?: Approval | null) => void;
}

export function GateForm({ operation, onClose }: GateFormProps): ReactNode {
  const { approval, treatment } = operation;
  const [isGated, setGated] = useState(treatment !== 'pass');
  const keep = useAction(async (form: FormData) => {
    if (!isGated) return null;
    const edited = approvalIn(form, operation);
    await api.post('/v1/skill-imports/check-gate', { approval: edited });
    return edited;
  }, onClose);

  return (
    <Form action={keep} onSubmit={keep.mutate}>
      <Tick label="It needs approval" checked={isGated} onChange={({ target }) => setGated(target.checked)} autoFocus />
      {!isGated && isWrite(operation) && (
        <Notice tone="warning">This write will be sent with no approval and no record.</Notice>
      )}
      {isGated && (
        <>
          <div className="columns">
            <Input
              name="requires"
              label="Kind of request"
              hint="Such as refund. Policies go by this name."
              defaultValue={approval.requires}
              autoCapitalize="none"
            />
            <Select name="risk" label="Risk" options={RISKS} defaultValue={approval.risk} />
          </div>
          <Tick
            name="never"
            label="Always a person"
            hint="No policy can cover it."
            defaultChecked={approval.auto === 'never'}
          />
          <Fields {...operation} />
          <Amount {...operation} />
        </>
      )}
      <div className="row">
        <button className="button primary">Keep these changes</button>
        <button type="button" className="button" onClick={() => onClose()}>
          Discard
        </button>
      </div>
    </Form>
  );
}

function Fields(operation: Operation): ReactNode {
  const { approval } = operation;
  const fields = choosableFields(operation);
  const [roles, setRoles] = useState<string[]>(() =>
    fields.map((field) =>
      approval.binds.includes(field) ? 'bound' : approval.free?.includes(field) ? 'free' : 'undeclared',
    ),
  );
  const bound = fields.filter((_, index) => roles[index] === 'bound');
  return (
    <>
      {fields.length > 0 && (
        <Group
          name="binds"
          label="Fields"
          hint="A policy may test a value that is shown. Nobody sees an ignored one. One that is not expected always goes to a person, or in a query is refused."
        >
          <div className="columns">
            {fields.map((field, index) => (
              <Select
                key={field}
                name={`role-${index}`}
                label={<Untrusted text={field} />}
                options={ROLES}
                value={roles[index]}
                onChange={({ target }) => setRoles(roles.with(index, target.value))}
              />
            ))}
          </div>
        </Group>
      )}
      <QueueFields approval={approval} binds={bindsWith(operation, bound)} />
    </>
  );
}

function Amount({ approval: { amount, bands }, fields }: Operation): ReactNode {
  const [field, setField] = useState(amount?.field ?? '');
  if (fields.length === 0) return null;
  const options = (none: string): Option[] => [['', none], ...fields.map((name): Option => [name, name])];
  const band = (level: 'low' | 'medium', label: string): ReactNode => (
    <Input
      name={`bands.${level}`}
      label={label}
      inputMode="decimal"
      hint="In whole units. Empty for none."
      defaultValue={amount && bands?.[level] ? toWhole(bands[level], amount.minor_units) : ''}
    />
  );
  return (
    <div className="columns">
      <Select
        name="amount.field"
        label="Amount"
        options={options('It has none')}
        value={field}
        onChange={({ target }) => setField(target.value)}
      />
      {field !== '' && (
        <>
          <Select
            name="amount.decimal"
            label="Written in"
            options={[
              ['whole', 'Whole units: 12.50'],
              ['minor', 'Minor units: 1250'],
            ]}
            defaultValue={amount && !amount.decimal ? 'minor' : 'whole'}
          />
          <Input
            name="amount.minor_units"
            label="Decimal places"
            inputMode="numeric"
            defaultValue={amount?.minor_units ?? 2}
          />
          <Input name="amount.currency" label="Currency" defaultValue={amount?.currency} />
          <Select
            name="amount.currency_field"
            label="Currency named by"
            options={options('No field')}
            defaultValue={amount?.currency_field}
          />
          <Select
            name="amount.currency_case"
            label="Currency written as"
            options={[
              ['upper', 'Upper case: GBP'],
              ['lower', 'Lower case: gbp'],
            ]}
            defaultValue={amount?.currency_case}
          />
          {band('low', 'Low risk under')}
          {band('medium', 'Medium risk under')}
        </>
      )}
    </div>
  );
}
