// The field that holds what a column of some type does.
import type { Bound } from '../db/dialects/checks/limits.js';
import type { Dialect } from '../db/dialects/dialect.js';
import { isTextType } from '../db/dialects/facts.js';
import type { FieldDefinition } from '../schema/field.js';
import { parseSizes } from '../tables/codecs/codec.js';
import type { SurveyedColumn } from './survey.js';

/** Types whose name alone settles the field. */
const BY_NAME: readonly (readonly [RegExp, FieldDefinition['type']])[] = [
  [/^(text|citext|uuid|character( varying)?(\(\d+\))?)\[\]$/, 'tags'],
  // JSON would round the members of an array of bigints or decimals.
  [/^(smallint|integer|real|double precision|boolean)\[\]$/, 'json'],
  [/^(bool|boolean|bit\(1\))$/, 'boolean'],
  [/^(datetime|datetime_text|timestamp|timestamptz)(\(\d\))?( with(out)? time zone)?$/, 'datetime'],
  [/^date(_text)?$/, 'date'],
  [/^time(\(\d\))?( without time zone)?$/, 'time'],
  [/^jsonb?$/, 'json'],
  [/^(uuid|inet[46]?|cidr|macaddr8?|xml)$/, 'text'],
];

export const isIntegerType = (type: string): boolean =>
  /^(tiny|small|medium|big)?int(eger|[248])?(?![\w[])/.test(type);

export const isBinaryType = (type: string): boolean => /blob|binary|bytea/.test(type);

/** The values that a column's type or checks list, if options can spell them all. */
export function listValues(column: SurveyedColumn, dialect: Dialect): string[] | undefined {
  const { members, limits } = column;
  const keeps = dialect.types.keepsText(column);
  if (members && typeof keeps === 'function' && !members.every(keeps)) return undefined;
  const values = members?.filter((member) => limits.values?.includes(member) ?? true) ?? limits.values;
  return values?.length && !values.includes('') ? [...new Set(values)] : undefined;
}

/** A field's bounds are inclusive, so one that is excluded can be said only of whole numbers. */
function toInclusive(bound: Bound | undefined, step: 1 | -1, type: string): number | undefined {
  if (!bound?.isExcluded) return bound?.value;
  return isIntegerType(type) && Number.isInteger(bound.value) ? bound.value + step : undefined;
}

function draftNumber({ type, limits, isOutgrown }: SurveyedColumn, dialect: Dialect): FieldDefinition {
  const isExact = /^(numeric|decimal|bigint|int8|money)/.test(type) || (isOutgrown && type.startsWith('int'));
  const scale = isExact && dialect.types.enforced ? parseSizes(type)[1] : undefined;
  const min = toInclusive(limits.lower, 1, type);
  const max = toInclusive(limits.upper, -1, type);
  return {
    type: 'number',
    ...(isExact && { exact: true }),
    ...(scale !== undefined && scale > 0 && { scale }),
    ...(min !== undefined && { min }),
    ...(max !== undefined && { max }),
  };
}

/** Undefined for a column that no type of field would hold as it is. */
export function draftFieldType(column: SurveyedColumn, dialect: Dialect): FieldDefinition | undefined {
  const { type, members, elementMembers, limits } = column;
  const options = listValues(column, dialect);
  if (elementMembers && !elementMembers.includes('')) return { type: 'multiselect', options: elementMembers };
  if (members && type.startsWith('set(')) return options && { type: 'multiselect', options };
  if (members) return options ? { type: 'select', options } : { type: 'text' };

  const named = BY_NAME.find(([pattern]) => pattern.test(type));
  if (named) return { type: named[1] };
  if (type.endsWith('[]')) return undefined;
  if (type.startsWith('tinyint(1)') && !column.isOutgrown) return { type: 'boolean' };
  if (isIntegerType(type) || /^(numeric|decimal|money|real|float[48]?|double|year)\b/.test(type)) {
    return draftNumber(column, dialect);
  }
  if (!isTextType(type)) return undefined;
  if (limits.isJson) return { type: 'json' };
  if (options) return { type: 'select', options };
  const [maxLength] = dialect.types.enforced ? parseSizes(type) : [];
  return maxLength ? { type: 'text', maxLength } : { type: 'text' };
}

/** Whether a field says all that was read from its column's checks. */
export function holdsLimits(field: FieldDefinition, { limits }: SurveyedColumn): boolean {
  return (
    (!limits.values || field.type === 'select') &&
    (!limits.lower || field.min !== undefined) &&
    (!limits.upper || field.max !== undefined) &&
    (!limits.isJson || field.type === 'json')
  );
}
