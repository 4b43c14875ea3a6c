// A small application under the real OpenTelemetry SDK, with exporters that keep everything in memory.
import { setImmediate } from 'node:timers/promises';
import { context, metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import knex from 'knex';
import { createEngine, defineEffect, defineWorkflow, Field, ObjectSchema, RunInstruction } from 'writegate';

const Note = ObjectSchema.create({ name: 'note', fields: { text: Field.text({ required: true }) } });

const notify = defineEffect({
  name: 'notify',
  on: { object: 'note', when: 'record.text == "urgent"' },
  retry: { backoffMs: 1000 },
  async run({ attempt }) {
    await setImmediate();
    trace.getTracer('app').startSpan(`send ${attempt}`).end();
    if (attempt === 1) throw new Error('The mail server is down.');
  },
});

const digest = defineWorkflow({
  key: 'digest',
  nodes: [RunInstruction.create({ key: 'collect', config: { run: () => 1 } })],
});

async function work() {
  const db = knex({ client: 'better-sqlite3', connection: { filename: ':memory:' }, useNullAsDefault: true });
  let now = Date.now();
  const logger = { warn() {} };
  const engine = createEngine({
    knex: db,
    objects: [Note],
    effects: [notify],
    workflows: [digest],
    clock: () => now,
    logger,
  });
  await engine.sync();
  await engine.insertMany('note', [{ text: 'urgent' }, { text: 'idle' }]);
  await engine.insert('note', {}).catch(() => undefined);
  await engine.workflows.trigger('digest', {});
  await engine.worker().drain();
  now += 60_000;
  await engine.worker().drain();
  await db.destroy();
}

function describeSpans(spans) {
  const listChildren = (parent) =>
    spans.filter((span) => span.parentSpanContext?.spanId === parent.spanContext().spanId);
  return spans
    .filter((span) => !span.parentSpanContext)
    .map((span) => ({
      name: span.name,
      node: span.attributes['writegate.node'],
      attempt: span.attributes['writegate.attempt'],
      hasFailed: span.status.code === SpanStatusCode.ERROR,
      children: listChildren(span).map(({ name }) => name),
    }));
}

function describeCounters([{ scopeMetrics }]) {
  const counters = {};
  for (const { descriptor, dataPoints } of scopeMetrics[0].metrics) {
    counters[descriptor.name] = dataPoints.map(({ attributes, value }) => ({ ...attributes, value }));
  }
  return counters;
}

/** Runs the application once `instrument` has been called, and gives what was exported. */
export async function observe(instrument) {
  const spanExporter = new InMemorySpanExporter();
  const contextManager = new AsyncLocalStorageContextManager().enable();
  context.setGlobalContextManager(contextManager);
  const spanProcessors = [new SimpleSpanProcessor({ exporter: spanExporter })];
  trace.setGlobalTracerProvider(new TracerProvider({ spanProcessors }));
  const exporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  const meterProvider = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] });
  metrics.setGlobalMeterProvider(meterProvider);

  instrument(contextManager);
  await work();
  await meterProvider.forceFlush();
  return {
    counters: describeCounters(exporter.getMetrics()),
    spans: describeSpans(spanExporter.getFinishedSpans()),
  };
}
