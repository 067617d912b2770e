/** The policy editor's section for conditions. */
import { type ReactNode, useRef } from 'react';
import { Group, Input, optionsWith, Select, TextArea, Tick } from '../components/fields.js';
import { Card } from '../components/page.js';
import { type Editing, type Field, fieldsOf, isList, selectedGates, type ConditionRow } from './draft.js';

const COMPARISONS = { '<': 'is under', '<=': 'is at most', '>': 'is over', '>=': 'is at least' };
const MATCHES = { '=': 'is', in: 'is one of', '!=': 'is not', not_in: 'is none of', absent: 'is left out' };
const OF_TEXT = { starts_with: 'starts with', email_domain_in: 'is an address at' };

function labelOf(op: ConditionRow['op']): string {
  if (op === 'email_domain_in') return 'Domains, one a line';
  return isList(op) ? 'Values, one a line' : 'Value';
}

function blankCondition({ name, isNumber }: Field): Omit<ConditionRow, 'key'> {
  return { field: name, op: isNumber ? '<' : '=', text: '', isText: !isNumber, ifPresent: false };
}

/** Whether the field is optional has no bearing on the stored value, so changing only that keeps the value. */
function changed(test: ConditionRow, changes: Partial<ConditionRow>): ConditionRow {
  const keepsValue = Object.keys(changes).every((key) => key === 'ifPresent');
  return { ...test, ...changes, saved: keepsValue ? test.saved : undefined };
}

export function Conditions({ choices, draft, change }: Editing): ReactNode {
  const { tests } = draft;
  const fields = fieldsOf(selectedGates(choices, draft));
  const addButton = useRef<HTMLButtonElement>(null);
  const add = (): void => {
    const key = (tests.at(-1)?.key ?? 0) + 1;
    change({ tests: [...tests, { key, ...blankCondition(fields[0]!) }] });
  };
  return (
    <Card
      title="Conditions"
      lead="A request must meet them all. Each tests one field, or detail, of the request. In a list, such as the recipients, every item must pass."
    >
      {tests.map((test, index) => (
        <Condition
          key={test.key}
          {...{ test, index, fields }}
          onChange={(changes) => change({ tests: tests.with(index, changed(test, changes)) })}
          onRemove={() => {
            change({ tests: tests.toSpliced(index, 1) });
            addButton.current?.focus();
          }}
        />
      ))}
      <div>
        <button ref={addButton} type="button" className="button small" disabled={fields.length === 0} onClick={add}>
          Add a condition
        </button>
      </div>
    </Card>
  );
}

interface ConditionProps {
  test: ConditionRow;
  index: number;
  fields: Field[];
  onChange: (changes: Partial<ConditionRow>) => void;
  onRemove: () => void;
}

function Condition({
  test: { field, op, text, isText, ifPresent },
  index,
  fields,
  onChange,
  onRemove,
}: ConditionProps): ReactNode {
  const name = `conditions[${index}]`;
  const known = fields.find((each) => each.name === field);
  const value = {
    name: `${name}.value`,
    label: labelOf(op) + (known?.money ? ` (${known.money.currency})` : ''),
    value: text,
    onChange: ({ target }: { target: { value: string } }) => onChange({ text: target.value }),
  };
  return (
    <div className="policy-inset policy-condition">
      <Group name={name} label={`Condition ${index + 1}`}>
        <div className="columns">
          <Select
            name={`${name}.field`}
            label="Field"
            value={field}
            options={optionsWith(
              field,
              fields.map((each) => [each.name, each.label]),
              'A field that these requests lack',
            )}
            onChange={({ target }) => onChange(blankCondition(fields.find((each) => each.name === target.value)!))}
          />
          <Select
            name={`${name}.op`}
            label="Test"
            value={op}
            options={optionsWith(
              op,
              Object.entries(known?.isNumber ? { ...COMPARISONS, ...MATCHES } : { ...MATCHES, ...OF_TEXT }),
              { ...COMPARISONS, ...MATCHES, ...OF_TEXT }[op],
            )}
            onChange={({ target }) => {
              const chosen = target.value as ConditionRow['op'];
              onChange({
                op: chosen,
                isText: isText || chosen in OF_TEXT,
                text: isList(chosen) ? text : text.split('\n')[0]!,
              });
            }}
          />
          {op !== 'absent' && (isList(op) ? <TextArea {...value} /> : <Input {...value} autoComplete="off" />)}
          {op !== 'absent' && !known?.isNumber && !(op in OF_TEXT) && (
            <Select
              name={`${name}.type`}
              label="Sent as"
              value={isText ? 'text' : 'bare'}
              options={[
                ['text', 'Text'],
                ['bare', 'Number, true or false'],
              ]}
              onChange={({ target }) => onChange({ isText: target.value === 'text' })}
            />
          )}
        </div>
        {op !== 'absent' && (!known?.money || ifPresent) && (
          <Tick
            label="Only if the request has this field"
            hint={
              ifPresent
                ? 'A request without it meets the condition.'
                : 'Otherwise a request without it goes to a person.'
            }
            checked={ifPresent}
            onChange={({ target }) => onChange({ ifPresent: target.checked })}
          />
        )}
      </Group>
      <button type="button" className="link small" onClick={onRemove}>
        Remove<span className="visually-hidden"> condition {index + 1}</span>
      </button>
    </div>
  );
}
