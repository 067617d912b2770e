/** Labelled controls. Inside a Form, each shows the API's error for its `name`. */
import type { ComponentProps, ReactNode } from 'react';
import { useField } from './form.js';

interface Labelled {
  name: string;
  label: ReactNode;
  hint?: ReactNode;
}

type Wiring = { id: string; name: string; 'aria-invalid': boolean; 'aria-describedby': string };

function Field({ name, label, hint, control }: Labelled & { control: (wiring: Wiring) => ReactNode }): ReactNode {
  const { id, error } = useField(name);
  return (
    <div className="field" data-field={name}>
      <label htmlFor={id}>{label}</label>
      {control({ id, name, 'aria-invalid': error !== undefined, 'aria-describedby': `${id}-about` })}
      <About id={id} hint={hint} error={error} />
    </div>
  );
}

function About({ id, hint, error }: { id: string; hint: ReactNode; error: string | undefined }): ReactNode {
  return (
    <div id={`${id}-about`} className="about">
      {error && <p className="error">{error}</p>}
      {hint && <p className="muted">{hint}</p>}
    </div>
  );
}

export function Input({ name, label, hint, ...rest }: Labelled & ComponentProps<'input'>): ReactNode {
  return <Field {...{ name, label, hint }} control={(wiring) => <input {...wiring} {...rest} />} />;
}

export function TextArea({ name, label, hint, ...rest }: Labelled & ComponentProps<'textarea'>): ReactNode {
  return <Field {...{ name, label, hint }} control={(wiring) => <textarea rows={2} {...wiring} {...rest} />} />;
}

export type Option = readonly [value: string, label: string];

/**
 * Removes duplicate options, and adds `value` if it is missing. Otherwise a select would show its first option instead
 * of the real value.
 */
export function optionsWith(value: string, options: Option[], label = `${value} (not available)`): Option[] {
  const all = new Map(options);
  return [...(all.has(value) ? all : all.set(value, value === '' ? 'Choose…' : label))];
}

export function Select({
  name,
  label,
  hint,
  options,
  ...rest
}: Labelled & { options: Option[] } & ComponentProps<'select'>): ReactNode {
  const control = (wiring: Wiring): ReactNode => (
    <select {...wiring} {...rest}>
      {options.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
  return <Field {...{ name, label, hint, control }} />;
}

/** A checkbox, or with `type="radio"` a radio button. */
export function Tick({ label, hint, ...rest }: Omit<Labelled, 'name'> & ComponentProps<'input'>): ReactNode {
  return (
    <label className="tick">
      <input type="checkbox" {...rest} />
      <span>
        {label}
        {hint && <span className="muted small hint"> {hint}</span>}
      </span>
    </label>
  );
}

export function Group({ name, label, hint, children }: Labelled & { children: ReactNode }): ReactNode {
  const { id, error } = useField(name);
  return (
    <fieldset id={id} className="field" data-field={name} aria-describedby={`${id}-about`}>
      <legend>{label}</legend>
      {children}
      <About id={id} hint={hint} error={error} />
    </fieldset>
  );
}
