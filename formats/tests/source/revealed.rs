use proofmill_formats::messages::Revealed;

#[test]
fn revealed_messages_are_bounded_by_their_size_in_a_report() {
    // Each takes 6 MiB as JSON.
    let (mut revealed, message) = (Revealed::default(), vec![1; 1 << 20]);
    let refusal = (0..50).find_map(|_| revealed.push(&message).err()).unwrap();
    assert!(refusal.to_string().contains("more than 256 MiB"));
    assert_eq!(revealed.texts.len(), 42);
}
