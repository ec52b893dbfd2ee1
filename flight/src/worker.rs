//! Running the queue: requests are merged into a batch, and its answer is cut apart again.

use std::time::Instant;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_select::concat::concat_batches;
use tonic::{Code, Status};

use crate::metrics::Metrics;
use crate::queue::{Order, Work};
use crate::service::Shared;
use crate::{Handler, Operation, codec, guarded};

pub fn guard<T>(work: impl FnOnce() -> Result<T, Status>) -> Result<T, Status> {
    guarded(Code::Internal, "internal error, so no verdict is given", work)
}

/// Returns when the queue is closed and empty.
pub fn run(shared: &Shared, handler: &mut dyn Handler) {
    while let Some(work) = shared.queue.take(&shared.limits) {
        match work {
            Work::Errand(errand) => errand(handler),
            Work::Rows(orders) => serve(orders, handler, &shared.metrics),
        }
    }
}

fn reply(order: Order, answer: Result<RecordBatch, Status>) {
    // The room is free before the caller can come back for it.
    drop(order.place);
    order.reply.send(answer).ok();
}

/// The orders all have one name.
fn serve(orders: Vec<Order>, handler: &mut dyn Handler, metrics: &Metrics) {
    let operation = match guard(|| handler.operation(&orders[0].name)) {
        Ok(operation) => operation,
        Err(refusal) => return orders.into_iter().for_each(|order| reply(order, Err(refusal.clone()))),
    };
    let mut fitting = Vec::with_capacity(orders.len());
    for order in orders {
        match guard(|| codec::conform(&order.rows, &operation.schema)) {
            Ok(rows) if operation.merges => fitting.push(Order { rows, ..order }),
            Ok(rows) => settle(vec![Order { rows, ..order }], &operation, handler, metrics),
            Err(refusal) => reply(order, Err(refusal)),
        }
    }
    if !fitting.is_empty() {
        settle(fitting, &operation, handler, metrics);
    }
}

/// A batch that fails is halved until the request at fault stands alone, so that it harms no other.
fn settle(mut orders: Vec<Order>, operation: &Operation, handler: &mut dyn Handler, metrics: &Metrics) {
    match guard(|| answer(&orders, operation, handler, metrics)) {
        Err(_) if orders.len() > 1 => {
            let later = orders.split_off(orders.len() / 2);
            settle(orders, operation, handler, metrics);
            settle(later, operation, handler, metrics);
        }
        Ok(answers) if operation.merges => {
            orders.into_iter().fold(0, |start, order| {
                let count = order.rows.num_rows();
                reply(order, Ok(answers.slice(start, count)));
                start + count
            });
        }
        whole => reply(orders.remove(0), whole),
    }
}

fn answer(
    orders: &[Order],
    operation: &Operation,
    handler: &mut dyn Handler,
    metrics: &Metrics,
) -> Result<RecordBatch, Status> {
    let (name, start) = (&orders[0].name, Instant::now());
    let rows = concat_batches(&operation.schema, orders.iter().map(|order| &order.rows));
    let rows = rows.map_err(|error| Status::internal(error.to_string()))?;
    let (answers, count) = (handler.answer(name, &rows)?, rows.num_rows());
    if operation.merges && answers.num_rows() != count {
        return Err(Status::internal(format!("{name} gave {} answers for {count} rows", answers.num_rows())));
    }
    let labels = vec![("desk", name.desk.clone()), ("operation", name.operation.clone())];
    metrics.rows.get_or_create(&labels).inc_by(count as u64);
    if let Some(accepted) = answers.column_by_name("accepted").and_then(|column| column.as_boolean_opt()) {
        metrics.rejected_rows.get_or_create(&labels).inc_by(accepted.false_count() as u64);
    }
    metrics.batch_rows.observe(count as f64);
    metrics.batch_seconds.observe(start.elapsed().as_secs_f64());
    Ok(answers)
}
