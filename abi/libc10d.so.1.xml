<abi-corpus version='2.1' soname='libc10d.so.1'>
  <elf-function-symbols>
    <elf-symbol name='c10d_accumulator_add' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_accumulator_create' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_accumulator_destroy' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_allgather' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_allgather_bytes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_allgather_many' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_allgather_uneven' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_allreduce' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_allreduce_accumulated' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_allreduce_indexed' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_allreduce_many' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_allreduce_pieces' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_alltoall' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_alltoall_uneven' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_barrier' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_batch_begin' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_batch_end' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_broadcast' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_broadcast_bytes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_broadcast_reduce_op' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_device_cpu' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_device_cuda' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_add' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_alloc' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_alloc_on_mesh' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_clip' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_copy' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_mesh' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_norm' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_offsets' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_part' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_placement' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_plain' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_redistribute' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_redistribute_many' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_scale' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_view' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_view_on_mesh' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_wrap' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtensor_wrap_on_mesh' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtype_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_dtype_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_exchange' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_exscan' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_get_integer' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_get_kind' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_get_real' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_get_tensor' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_get_unsigned' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_integer' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_none' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_real' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_tensor' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_factor_unsigned' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_foreach_clip' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_foreach_div' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_foreach_mul' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_foreach_norm' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_gather' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_gather_uneven' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_abort' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_alloc' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_backend' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_bind' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_bind_with' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_count_newcomers' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_create' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_deregister' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_destroy' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_error' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_from_devices' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_from_ranks' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_grow' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_job_local_rank' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_job_rank' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_join' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_local_rank' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_local_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_parent_rank' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_rank' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_register' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_shrink' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_split' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_split_by_host' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_group_sync' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_last_error' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_log_set_callback' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_coordinate' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_create' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_destroy' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_dim_group' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_dim_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_dim_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_find_dim' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_group' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_ndim' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_submesh' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_mesh_sync' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_op_kind_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_placement_partial' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_placement_replicate' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_placement_shard' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_placement_shard_sizes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_probe' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_recv' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_recv_any' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_recv_up_to' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_check' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_copy' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_define' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_deserialize' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_equal' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_format' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_get_definition' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_get_factor' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_get_kind' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_hash' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_is' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_make' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_of' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_parse' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_serialize' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_op_valid' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_scatter' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_scatter_accumulated' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_scatter_many' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_scatter_pieces' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_reduce_scatter_uneven' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_scan' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_scatter' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_scatter_uneven' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_send' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_shape_count' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_sharded_clip' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_sharded_norm' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_status_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_add' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_check' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_close' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_compare_set' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_delete' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_get' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_open' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_port' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_prefixed' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_set' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_store_wait' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_tensor_alloc' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_tensor_copy' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_tensor_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_tensor_from_dlpack' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_tensor_to_dlpack' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_tensor_wrap' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_version' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_work_cancel' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_work_release' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_work_set_timeout' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_work_test' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_work_test_any' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_work_wait' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_work_wait_any' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='c10d_work_wait_stream' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='error.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <enum-decl name='c10d_status' id='d1183633'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='C10D_OK' value='0'/>
      <enumerator name='C10D_E_ARGUMENT' value='1'/>
      <enumerator name='C10D_E_TYPE' value='2'/>
      <enumerator name='C10D_E_FORMAT' value='3'/>
      <enumerator name='C10D_E_UNSUPPORTED' value='4'/>
      <enumerator name='C10D_E_MEMORY' value='5'/>
      <enumerator name='C10D_E_SYSTEM' value='6'/>
      <enumerator name='C10D_E_DEVICE' value='7'/>
      <enumerator name='C10D_E_RENDEZVOUS' value='8'/>
      <enumerator name='C10D_E_MISMATCH' value='9'/>
      <enumerator name='C10D_E_TIMEOUT' value='10'/>
      <enumerator name='C10D_E_PEER' value='11'/>
      <enumerator name='C10D_E_ABORTED' value='12'/>
    </enum-decl>
    <typedef-decl name='c10d_status' type-id='d1183633' id='abcc0f3f'/>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <function-decl name='c10d_last_error' mangled-name='c10d_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_last_error'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='c10d_status_name' mangled-name='c10d_status_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_status_name'>
      <parameter type-id='abcc0f3f'/>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='log.c' language='LANG_C11'>
    <typedef-decl name='c10d_log_callback' type-id='b3738d83' id='1b17e81d'/>
    <pointer-type-def type-id='1b17e81d' size-in-bits='64' id='25c71f90'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='c10d_log_set_callback' mangled-name='c10d_log_set_callback' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_log_set_callback'>
      <parameter type-id='25c71f90'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-type size-in-bits='64' id='b3738d83'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='version.c' language='LANG_C11'>
    <function-decl name='c10d_version' mangled-name='c10d_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_version'>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='dtensor.c' language='LANG_C11'>
    <enum-decl name='c10d_placement_kind' id='009e700f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='C10D_PLACEMENT_REPLICATE' value='1'/>
      <enumerator name='C10D_PLACEMENT_SHARD' value='2'/>
      <enumerator name='C10D_PLACEMENT_PARTIAL' value='3'/>
      <enumerator name='C10D_PLACEMENT_SHARD_SIZES' value='4'/>
    </enum-decl>
    <array-type-def dimensions='1' type-id='b59d7dce' size-in-bits='512' id='716c7f0b'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
    </array-type-def>
    <class-decl name='c10d_dtensor' size-in-bits='1536' is-struct='yes' visibility='default' id='c95390b7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='local' type-id='4b0d82f4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='shape' type-id='287b5f36' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='group' type-id='ee171c09' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='placement' type-id='83a79450' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='reserved' type-id='81c40843' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='c10d_placement' size-in-bits='384' is-struct='yes' visibility='default' id='2e30f359'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='db99514b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='dim' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='op' type-id='a961daff' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='c10d_shape' size-in-bits='576' is-struct='yes' visibility='default' id='af16478b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ndim' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='sizes' type-id='716c7f0b' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_dtensor' type-id='c95390b7' id='71335f3a'/>
    <typedef-decl name='c10d_mesh' type-id='3e14bdf7' id='6b66d7cc'/>
    <typedef-decl name='c10d_placement' type-id='2e30f359' id='83a79450'/>
    <typedef-decl name='c10d_placement_kind' type-id='009e700f' id='db99514b'/>
    <typedef-decl name='c10d_shape' type-id='af16478b' id='287b5f36'/>
    <qualified-type-def type-id='71335f3a' const='yes' id='3e4cff4a'/>
    <pointer-type-def type-id='3e4cff4a' size-in-bits='64' id='73360420'/>
    <qualified-type-def type-id='6b66d7cc' const='yes' id='43c3a93c'/>
    <pointer-type-def type-id='43c3a93c' size-in-bits='64' id='c3032da2'/>
    <class-decl name='c10d_mesh' is-struct='yes' visibility='default' is-declaration-only='yes' id='3e14bdf7'/>
    <function-decl name='c10d_dtensor_mesh' mangled-name='c10d_dtensor_mesh' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_mesh'>
      <parameter type-id='73360420'/>
      <return type-id='c3032da2'/>
    </function-decl>
    <function-decl name='c10d_dtensor_placement' mangled-name='c10d_dtensor_placement' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_placement'>
      <parameter type-id='73360420'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='83a79450'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='make.c' language='LANG_C11'>
    <pointer-type-def type-id='71335f3a' size-in-bits='64' id='7a7e30cf'/>
    <pointer-type-def type-id='287b5f36' size-in-bits='64' id='0b63ac2b'/>
    <qualified-type-def type-id='83a79450' const='yes' id='383f9f00'/>
    <pointer-type-def type-id='383f9f00' size-in-bits='64' id='b6278f1e'/>
    <function-decl name='c10d_dtensor_wrap' mangled-name='c10d_dtensor_wrap' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_wrap'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='287b5f36'/>
      <parameter type-id='83a79450'/>
      <parameter type-id='7a7e30cf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_wrap_on_mesh' mangled-name='c10d_dtensor_wrap_on_mesh' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_wrap_on_mesh'>
      <parameter type-id='c3032da2'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='287b5f36'/>
      <parameter type-id='b6278f1e'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='7a7e30cf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_alloc' mangled-name='c10d_dtensor_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_alloc'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='287b5f36'/>
      <parameter type-id='926daa3b'/>
      <parameter type-id='ce61f9c3'/>
      <parameter type-id='83a79450'/>
      <parameter type-id='7a7e30cf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_alloc_on_mesh' mangled-name='c10d_dtensor_alloc_on_mesh' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_alloc_on_mesh'>
      <parameter type-id='c3032da2'/>
      <parameter type-id='287b5f36'/>
      <parameter type-id='926daa3b'/>
      <parameter type-id='ce61f9c3'/>
      <parameter type-id='b6278f1e'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='7a7e30cf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_plain' mangled-name='c10d_dtensor_plain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_plain'>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='287b5f36'/>
      <return type-id='71335f3a'/>
    </function-decl>
    <function-decl name='c10d_dtensor_view' mangled-name='c10d_dtensor_view' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_view'>
      <parameter type-id='73360420'/>
      <parameter type-id='83a79450'/>
      <parameter type-id='7a7e30cf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_view_on_mesh' mangled-name='c10d_dtensor_view_on_mesh' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_view_on_mesh'>
      <parameter type-id='73360420'/>
      <parameter type-id='b6278f1e'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='7a7e30cf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_part' mangled-name='c10d_dtensor_part' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_part'>
      <parameter type-id='73360420'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='0b63ac2b'/>
      <parameter type-id='78c01427'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_offsets' mangled-name='c10d_dtensor_offsets' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_offsets'>
      <parameter type-id='73360420'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='mesh.c' language='LANG_C11'>
    <class-decl name='c10d_mesh_dim' size-in-bits='128' is-struct='yes' visibility='default' id='3208889e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_mesh_dim' type-id='3208889e' id='b960adf5'/>
    <pointer-type-def type-id='6b66d7cc' size-in-bits='64' id='066ce4df'/>
    <pointer-type-def type-id='066ce4df' size-in-bits='64' id='126c6daf'/>
    <qualified-type-def type-id='b960adf5' const='yes' id='3a756e45'/>
    <pointer-type-def type-id='3a756e45' size-in-bits='64' id='75dcd8bd'/>
    <function-decl name='c10d_mesh_ndim' mangled-name='c10d_mesh_ndim' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_ndim'>
      <parameter type-id='c3032da2'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_mesh_find_dim' mangled-name='c10d_mesh_find_dim' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_find_dim'>
      <parameter type-id='c3032da2'/>
      <parameter type-id='80f4b756'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_mesh_dim_name' mangled-name='c10d_mesh_dim_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_dim_name'>
      <parameter type-id='c3032da2'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='c10d_mesh_dim_size' mangled-name='c10d_mesh_dim_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_dim_size'>
      <parameter type-id='c3032da2'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_mesh_coordinate' mangled-name='c10d_mesh_coordinate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_coordinate'>
      <parameter type-id='c3032da2'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_mesh_dim_group' mangled-name='c10d_mesh_dim_group' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_dim_group'>
      <parameter type-id='c3032da2'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='ee171c09'/>
    </function-decl>
    <function-decl name='c10d_mesh_group' mangled-name='c10d_mesh_group' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_group'>
      <parameter type-id='c3032da2'/>
      <return type-id='ee171c09'/>
    </function-decl>
    <function-decl name='c10d_mesh_create' mangled-name='c10d_mesh_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_create'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='75dcd8bd'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='126c6daf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_mesh_submesh' mangled-name='c10d_mesh_submesh' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_submesh'>
      <parameter type-id='c3032da2'/>
      <parameter type-id='13956559'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='126c6daf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_mesh_sync' mangled-name='c10d_mesh_sync' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_sync'>
      <parameter type-id='c3032da2'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_mesh_destroy' mangled-name='c10d_mesh_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_mesh_destroy'>
      <parameter type-id='066ce4df'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='operations.c' language='LANG_C11'>
    <function-decl name='c10d_dtensor_copy' mangled-name='c10d_dtensor_copy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_copy'>
      <parameter type-id='7a7e30cf'/>
      <parameter type-id='73360420'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_add' mangled-name='c10d_dtensor_add' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_add'>
      <parameter type-id='7a7e30cf'/>
      <parameter type-id='73360420'/>
      <parameter type-id='73360420'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_scale' mangled-name='c10d_dtensor_scale' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_scale'>
      <parameter type-id='73360420'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='afe4cc96'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_norm' mangled-name='c10d_dtensor_norm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_norm'>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='73360420'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='fc7e4422'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_clip' mangled-name='c10d_dtensor_clip' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_clip'>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='73360420'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='fc7e4422'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='placement.c' language='LANG_C11'>
    <function-decl name='c10d_placement_replicate' mangled-name='c10d_placement_replicate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_placement_replicate'>
      <return type-id='83a79450'/>
    </function-decl>
    <function-decl name='c10d_placement_shard' mangled-name='c10d_placement_shard' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_placement_shard'>
      <parameter type-id='95e97e5e'/>
      <return type-id='83a79450'/>
    </function-decl>
    <function-decl name='c10d_placement_shard_sizes' mangled-name='c10d_placement_shard_sizes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_placement_shard_sizes'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='83a79450'/>
    </function-decl>
    <function-decl name='c10d_placement_partial' mangled-name='c10d_placement_partial' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_placement_partial'>
      <parameter type-id='a961daff'/>
      <return type-id='83a79450'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='redistribute.c' language='LANG_C11'>
    <function-decl name='c10d_dtensor_redistribute' mangled-name='c10d_dtensor_redistribute' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_redistribute'>
      <parameter type-id='73360420'/>
      <parameter type-id='73360420'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_dtensor_redistribute_many' mangled-name='c10d_dtensor_redistribute_many' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtensor_redistribute_many'>
      <parameter type-id='73360420'/>
      <parameter type-id='73360420'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='shape.c' language='LANG_C11'>
    <function-decl name='c10d_shape_count' mangled-name='c10d_shape_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_shape_count'>
      <parameter type-id='287b5f36'/>
      <return type-id='b59d7dce'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='work.c' language='LANG_C11'>
    <type-decl name='bool' size-in-bits='8' id='c894953d'/>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='c10d_work' type-id='bc2fc093' id='ff79e450'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <pointer-type-def type-id='c894953d' size-in-bits='64' id='d8e6b335'/>
    <pointer-type-def type-id='ff79e450' size-in-bits='64' id='e6d855d3'/>
    <qualified-type-def type-id='e6d855d3' const='yes' id='5a9d74e8'/>
    <pointer-type-def type-id='5a9d74e8' size-in-bits='64' id='67decd66'/>
    <pointer-type-def type-id='e6d855d3' size-in-bits='64' id='5f8f56fb'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <class-decl name='c10d_work' is-struct='yes' visibility='default' is-declaration-only='yes' id='bc2fc093'/>
    <function-decl name='c10d_work_wait' mangled-name='c10d_work_wait' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_work_wait'>
      <parameter type-id='e6d855d3'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_work_wait_any' mangled-name='c10d_work_wait_any' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_work_wait_any'>
      <parameter type-id='5f8f56fb'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_work_test' mangled-name='c10d_work_test' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_work_test'>
      <parameter type-id='e6d855d3'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='d8e6b335'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_work_test_any' mangled-name='c10d_work_test_any' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_work_test_any'>
      <parameter type-id='67decd66'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='78c01427'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_work_cancel' mangled-name='c10d_work_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_work_cancel'>
      <parameter type-id='e6d855d3'/>
      <parameter type-id='d8e6b335'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_work_set_timeout' mangled-name='c10d_work_set_timeout' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_work_set_timeout'>
      <parameter type-id='e6d855d3'/>
      <parameter type-id='9da381c4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_work_wait_stream' mangled-name='c10d_work_wait_stream' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_work_wait_stream'>
      <parameter type-id='e6d855d3'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_work_release' mangled-name='c10d_work_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_work_release'>
      <parameter type-id='e6d855d3'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='accumulator.c' language='LANG_C11'>
    <typedef-decl name='c10d_accumulator' type-id='a26e8588' id='6c694ba9'/>
    <pointer-type-def type-id='6c694ba9' size-in-bits='64' id='7065287e'/>
    <pointer-type-def type-id='7065287e' size-in-bits='64' id='433e7c3c'/>
    <class-decl name='c10d_accumulator' is-struct='yes' visibility='default' is-declaration-only='yes' id='a26e8588'/>
    <function-decl name='c10d_accumulator_create' mangled-name='c10d_accumulator_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_accumulator_create'>
      <parameter type-id='d11e6dd2'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='433e7c3c'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_accumulator_add' mangled-name='c10d_accumulator_add' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_accumulator_add'>
      <parameter type-id='7065287e'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_accumulator_destroy' mangled-name='c10d_accumulator_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_accumulator_destroy'>
      <parameter type-id='7065287e'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='collectives.c' language='LANG_C11'>
    <class-decl name='c10d_call' size-in-bits='512' is-struct='yes' visibility='default' id='5bb7a252'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='work' type-id='5f8f56fb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='timeout_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='reserved' type-id='81c40843' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_call' type-id='5bb7a252' id='97f40499'/>
    <typedef-decl name='c10d_group' type-id='27d415e1' id='be2e01bc'/>
    <pointer-type-def type-id='be2e01bc' size-in-bits='64' id='ee171c09'/>
    <qualified-type-def type-id='97f40499' const='yes' id='56b46f29'/>
    <pointer-type-def type-id='56b46f29' size-in-bits='64' id='810ac1b9'/>
    <qualified-type-def type-id='b59d7dce' const='yes' id='d0fa5dde'/>
    <pointer-type-def type-id='d0fa5dde' size-in-bits='64' id='ee21e71c'/>
    <class-decl name='c10d_group' is-struct='yes' visibility='default' is-declaration-only='yes' id='27d415e1'/>
    <function-decl name='c10d_allreduce' mangled-name='c10d_allreduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_allreduce'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce' mangled-name='c10d_reduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_scan' mangled-name='c10d_scan' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_scan'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_exscan' mangled-name='c10d_exscan' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_exscan'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_broadcast' mangled-name='c10d_broadcast' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_broadcast'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_scatter' mangled-name='c10d_reduce_scatter' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_scatter'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_scatter_uneven' mangled-name='c10d_reduce_scatter_uneven' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_scatter_uneven'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_allgather' mangled-name='c10d_allgather' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_allgather'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_allgather_uneven' mangled-name='c10d_allgather_uneven' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_allgather_uneven'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_gather' mangled-name='c10d_gather' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_gather'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_gather_uneven' mangled-name='c10d_gather_uneven' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_gather_uneven'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_scatter' mangled-name='c10d_scatter' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_scatter'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_scatter_uneven' mangled-name='c10d_scatter_uneven' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_scatter_uneven'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_alltoall' mangled-name='c10d_alltoall' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_alltoall'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_alltoall_uneven' mangled-name='c10d_alltoall_uneven' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_alltoall_uneven'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_barrier' mangled-name='c10d_barrier' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_barrier'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='create.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='95e97e5e' size-in-bits='576' id='77a92ad1'>
      <subrange length='18' type-id='f0981eeb' id='489127f2'/>
    </array-type-def>
    <class-decl name='c10d_group_options' size-in-bits='1280' is-struct='yes' visibility='default' id='996744f4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='rank' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='size' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='url' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='timeout_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='reproducible' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='padding' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='store' type-id='71cde647' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='allgather' type-id='1bfa5136' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='allgather_context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='interface' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='secret' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='interrupt' type-id='4928fa8d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='interrupt_context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='reserved' type-id='77a92ad1' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_allgather_callback' type-id='cf558e76' id='fe83b64f'/>
    <typedef-decl name='c10d_group_options' type-id='996744f4' id='c473b0a1'/>
    <typedef-decl name='c10d_interrupt_callback' type-id='9b3b543e' id='98efba5e'/>
    <pointer-type-def type-id='fe83b64f' size-in-bits='64' id='1bfa5136'/>
    <pointer-type-def type-id='ee171c09' size-in-bits='64' id='f1614b19'/>
    <pointer-type-def type-id='98efba5e' size-in-bits='64' id='4928fa8d'/>
    <qualified-type-def type-id='c473b0a1' const='yes' id='5856f471'/>
    <pointer-type-def type-id='5856f471' size-in-bits='64' id='6be2ab41'/>
    <class-decl name='c10d_store' is-struct='yes' visibility='default' is-declaration-only='yes' id='e8defc3f'/>
    <function-decl name='c10d_group_create' mangled-name='c10d_group_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_create'>
      <parameter type-id='6be2ab41'/>
      <parameter type-id='f1614b19'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_join' mangled-name='c10d_group_join' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_join'>
      <parameter type-id='6be2ab41'/>
      <parameter type-id='f1614b19'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-type size-in-bits='64' id='9b3b543e'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='cf558e76'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='from_devices.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='95e97e5e' size-in-bits='704' id='4b215046'>
      <subrange length='22' type-id='f0981eeb' id='41cf2209'/>
    </array-type-def>
    <class-decl name='c10d_bind_options' size-in-bits='1024' is-struct='yes' visibility='default' id='cf721bd8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='min_ctas' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='max_ctas' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='cluster_size' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='cta_policy' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='nvls_ctas' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='traffic_class' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='net_name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='symmetric' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='unordered' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='reserved' type-id='4b215046' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_bind_options' type-id='cf721bd8' id='757e06e7'/>
    <qualified-type-def type-id='757e06e7' const='yes' id='0d1068b7'/>
    <pointer-type-def type-id='0d1068b7' size-in-bits='64' id='2dd4af27'/>
    <qualified-type-def type-id='ce61f9c3' const='yes' id='4b23a573'/>
    <pointer-type-def type-id='4b23a573' size-in-bits='64' id='a21d4b1b'/>
    <function-decl name='c10d_group_from_devices' mangled-name='c10d_group_from_devices' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_from_devices'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='a21d4b1b'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='2dd4af27'/>
      <parameter type-id='f1614b19'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='from_ranks.c' language='LANG_C11'>
    <qualified-type-def type-id='95e97e5e' const='yes' id='2448a865'/>
    <pointer-type-def type-id='2448a865' size-in-bits='64' id='6d60f45d'/>
    <function-decl name='c10d_group_from_ranks' mangled-name='c10d_group_from_ranks' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_from_ranks'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='f1614b19'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='absent.c' language='LANG_C11'>
    <function-decl name='c10d_batch_begin' mangled-name='c10d_batch_begin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_batch_begin'>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_batch_end' mangled-name='c10d_batch_end' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_batch_end'>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='group_calls.c' language='LANG_C11'>
    <qualified-type-def type-id='be2e01bc' const='yes' id='1890460c'/>
    <pointer-type-def type-id='1890460c' size-in-bits='64' id='d11e6dd2'/>
    <function-decl name='c10d_group_error' mangled-name='c10d_group_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_error'>
      <parameter type-id='d11e6dd2'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_rank' mangled-name='c10d_group_rank' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_rank'>
      <parameter type-id='d11e6dd2'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_group_size' mangled-name='c10d_group_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_size'>
      <parameter type-id='d11e6dd2'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_group_local_rank' mangled-name='c10d_group_local_rank' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_local_rank'>
      <parameter type-id='d11e6dd2'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_group_local_size' mangled-name='c10d_group_local_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_local_size'>
      <parameter type-id='d11e6dd2'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_group_parent_rank' mangled-name='c10d_group_parent_rank' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_parent_rank'>
      <parameter type-id='d11e6dd2'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_group_job_rank' mangled-name='c10d_group_job_rank' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_job_rank'>
      <parameter type-id='d11e6dd2'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_group_job_local_rank' mangled-name='c10d_group_job_local_rank' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_job_local_rank'>
      <parameter type-id='d11e6dd2'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_group_backend' mangled-name='c10d_group_backend' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_backend'>
      <parameter type-id='d11e6dd2'/>
      <parameter type-id='ce61f9c3'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='c10d_group_bind' mangled-name='c10d_group_bind' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_bind'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='ce61f9c3'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_bind_with' mangled-name='c10d_group_bind_with' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_bind_with'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='ce61f9c3'/>
      <parameter type-id='2dd4af27'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_sync' mangled-name='c10d_group_sync' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_sync'>
      <parameter type-id='ee171c09'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_abort' mangled-name='c10d_group_abort' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_abort'>
      <parameter type-id='ee171c09'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='c10d_group_destroy' mangled-name='c10d_group_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_destroy'>
      <parameter type-id='ee171c09'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='group_memory.c' language='LANG_C11'>
    <function-decl name='c10d_group_alloc' mangled-name='c10d_group_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_alloc'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='926daa3b'/>
      <parameter type-id='ce61f9c3'/>
      <parameter type-id='5fbea90f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_free' mangled-name='c10d_group_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_free'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_register' mangled-name='c10d_group_register' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_register'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_deregister' mangled-name='c10d_group_deregister' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_deregister'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='grow.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='95e97e5e' size-in-bits='320' id='b7bd1749'>
      <subrange length='10' type-id='f0981eeb' id='487da03a'/>
    </array-type-def>
    <class-decl name='c10d_grow_options' size-in-bits='512' is-struct='yes' visibility='default' id='6e819c04'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='url' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='wait_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='count' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='restore_ranks' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='reserved' type-id='b7bd1749' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_grow_options' type-id='6e819c04' id='17a60f6b'/>
    <qualified-type-def type-id='17a60f6b' const='yes' id='2f1cadfb'/>
    <pointer-type-def type-id='2f1cadfb' size-in-bits='64' id='fb25a003'/>
    <function-decl name='c10d_group_grow' mangled-name='c10d_group_grow' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_grow'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='fb25a003'/>
      <parameter type-id='f1614b19'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_count_newcomers' mangled-name='c10d_group_count_newcomers' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_count_newcomers'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='7292109c'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='indexed.c' language='LANG_C11'>
    <function-decl name='c10d_allreduce_indexed' mangled-name='c10d_allreduce_indexed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_allreduce_indexed'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='foreach.c' language='LANG_C11'>
    <enum-decl name='c10d_norm_kind' id='957f8c86'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='C10D_NORM_2' value='1'/>
      <enumerator name='C10D_NORM_MAX' value='2'/>
    </enum-decl>
    <typedef-decl name='c10d_norm_kind' type-id='957f8c86' id='fc7e4422'/>
    <function-decl name='c10d_foreach_mul' mangled-name='c10d_foreach_mul' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_foreach_mul'>
      <parameter type-id='791dd68a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='afe4cc96'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_foreach_div' mangled-name='c10d_foreach_div' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_foreach_div'>
      <parameter type-id='791dd68a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='afe4cc96'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_foreach_norm' mangled-name='c10d_foreach_norm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_foreach_norm'>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='fc7e4422'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_foreach_clip' mangled-name='c10d_foreach_clip' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_foreach_clip'>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='fc7e4422'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='many.c' language='LANG_C11'>
    <function-decl name='c10d_allreduce_many' mangled-name='c10d_allreduce_many' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_allreduce_many'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_scatter_many' mangled-name='c10d_reduce_scatter_many' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_scatter_many'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_allgather_many' mangled-name='c10d_allgather_many' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_allgather_many'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='sharded.c' language='LANG_C11'>
    <function-decl name='c10d_sharded_norm' mangled-name='c10d_sharded_norm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_sharded_norm'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='fc7e4422'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_sharded_clip' mangled-name='c10d_sharded_clip' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_sharded_clip'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='fc7e4422'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='pieces.c' language='LANG_C11'>
    <function-decl name='c10d_allreduce_pieces' mangled-name='c10d_allreduce_pieces' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_allreduce_pieces'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_scatter_pieces' mangled-name='c10d_reduce_scatter_pieces' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_scatter_pieces'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='a961daff'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_allreduce_accumulated' mangled-name='c10d_allreduce_accumulated' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_allreduce_accumulated'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='7065287e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_scatter_accumulated' mangled-name='c10d_reduce_scatter_accumulated' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_scatter_accumulated'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='7065287e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='send_recv.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='95e97e5e' size-in-bits='96' id='e024279b'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <class-decl name='c10d_message' size-in-bits='256' is-struct='yes' visibility='default' id='be3b678d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='from' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='tag' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='dtype' type-id='926daa3b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='e024279b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='c10d_transfer' size-in-bits='256' is-struct='yes' visibility='default' id='3b76b6c5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tensor' type-id='4b0d82f4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='peer' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='tag' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_message' type-id='be3b678d' id='7ee93b34'/>
    <typedef-decl name='c10d_transfer' type-id='3b76b6c5' id='f83b1a76'/>
    <pointer-type-def type-id='7ee93b34' size-in-bits='64' id='ef6e2edd'/>
    <qualified-type-def type-id='f83b1a76' const='yes' id='f72c9206'/>
    <pointer-type-def type-id='f72c9206' size-in-bits='64' id='472a1b44'/>
    <pointer-type-def type-id='95e97e5e' size-in-bits='64' id='7292109c'/>
    <function-decl name='c10d_send' mangled-name='c10d_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_send'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_recv' mangled-name='c10d_recv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_recv'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_recv_any' mangled-name='c10d_recv_any' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_recv_any'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='7292109c'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_recv_up_to' mangled-name='c10d_recv_up_to' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_recv_up_to'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='ef6e2edd'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_probe' mangled-name='c10d_probe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_probe'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='ef6e2edd'/>
      <parameter type-id='d8e6b335'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_exchange' mangled-name='c10d_exchange' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_exchange'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='472a1b44'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='472a1b44'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='shrink.c' language='LANG_C11'>
    <function-decl name='c10d_group_shrink' mangled-name='c10d_group_shrink' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_shrink'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='f1614b19'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='split.c' language='LANG_C11'>
    <function-decl name='c10d_group_split' mangled-name='c10d_group_split' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_split'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='f1614b19'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_group_split_by_host' mangled-name='c10d_group_split_by_host' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_group_split_by_host'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='f1614b19'/>
      <parameter type-id='f1614b19'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='values.c' language='LANG_C11'>
    <function-decl name='c10d_broadcast_bytes' mangled-name='c10d_broadcast_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_broadcast_bytes'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='5fbea90f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_allgather_bytes' mangled-name='c10d_allgather_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_allgather_bytes'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='5fbea90f'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_broadcast_reduce_op' mangled-name='c10d_broadcast_reduce_op' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_broadcast_reduce_op'>
      <parameter type-id='ee171c09'/>
      <parameter type-id='f92f97f4'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='810ac1b9'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='factor.c' language='LANG_C11'>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <enum-decl name='c10d_factor_kind' id='e76325e5'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='C10D_FACTOR_NONE' value='0'/>
      <enumerator name='C10D_FACTOR_REAL' value='1'/>
      <enumerator name='C10D_FACTOR_INTEGER' value='2'/>
      <enumerator name='C10D_FACTOR_UNSIGNED' value='3'/>
      <enumerator name='C10D_FACTOR_TENSOR' value='4'/>
    </enum-decl>
    <class-decl name='c10d_factor' size-in-bits='256' is-struct='yes' visibility='default' id='8774eb09'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='opaque' type-id='85c64d26' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='c10d_factor' type-id='8774eb09' id='afe4cc96'/>
    <typedef-decl name='c10d_factor_kind' type-id='e76325e5' id='bef5ea41'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='256' id='85c64d26'>
      <subrange length='4' type-id='f0981eeb' id='16fe7105'/>
    </array-type-def>
    <pointer-type-def type-id='bef5ea41' size-in-bits='64' id='8e681132'/>
    <pointer-type-def type-id='a0eb0f08' size-in-bits='64' id='7408d286'/>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <function-decl name='c10d_factor_none' mangled-name='c10d_factor_none' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_none'>
      <return type-id='afe4cc96'/>
    </function-decl>
    <function-decl name='c10d_factor_real' mangled-name='c10d_factor_real' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_real'>
      <parameter type-id='a0eb0f08'/>
      <return type-id='afe4cc96'/>
    </function-decl>
    <function-decl name='c10d_factor_integer' mangled-name='c10d_factor_integer' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_integer'>
      <parameter type-id='9da381c4'/>
      <return type-id='afe4cc96'/>
    </function-decl>
    <function-decl name='c10d_factor_unsigned' mangled-name='c10d_factor_unsigned' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_unsigned'>
      <parameter type-id='9c313c2d'/>
      <return type-id='afe4cc96'/>
    </function-decl>
    <function-decl name='c10d_factor_tensor' mangled-name='c10d_factor_tensor' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_tensor'>
      <parameter type-id='4b0d82f4'/>
      <return type-id='afe4cc96'/>
    </function-decl>
    <function-decl name='c10d_factor_get_kind' mangled-name='c10d_factor_get_kind' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_get_kind'>
      <parameter type-id='afe4cc96'/>
      <parameter type-id='8e681132'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_factor_get_real' mangled-name='c10d_factor_get_real' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_get_real'>
      <parameter type-id='afe4cc96'/>
      <parameter type-id='7408d286'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_factor_get_integer' mangled-name='c10d_factor_get_integer' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_get_integer'>
      <parameter type-id='afe4cc96'/>
      <parameter type-id='cb785ebf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_factor_get_unsigned' mangled-name='c10d_factor_get_unsigned' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_get_unsigned'>
      <parameter type-id='afe4cc96'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_factor_get_tensor' mangled-name='c10d_factor_get_tensor' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_factor_get_tensor'>
      <parameter type-id='afe4cc96'/>
      <parameter type-id='5fbea90f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='reduce_op.c' language='LANG_C11'>
    <enum-decl name='c10d_op_kind' id='057e8159'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='C10D_OP_SUM' value='0'/>
      <enumerator name='C10D_OP_AVG' value='1'/>
      <enumerator name='C10D_OP_PRODUCT' value='2'/>
      <enumerator name='C10D_OP_MIN' value='3'/>
      <enumerator name='C10D_OP_MAX' value='4'/>
      <enumerator name='C10D_OP_BAND' value='5'/>
      <enumerator name='C10D_OP_BOR' value='6'/>
      <enumerator name='C10D_OP_BXOR' value='7'/>
      <enumerator name='C10D_OP_PREMUL_SUM' value='8'/>
      <enumerator name='C10D_OP_LAND' value='64'/>
      <enumerator name='C10D_OP_LOR' value='65'/>
      <enumerator name='C10D_OP_LXOR' value='66'/>
      <enumerator name='C10D_OP_USER' value='96'/>
    </enum-decl>
    <class-decl name='c10d_reduce_op' size-in-bits='320' is-struct='yes' visibility='default' id='b8bcd72e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='opaque' type-id='81c40843' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_op_kind' type-id='057e8159' id='37ff94b5'/>
    <typedef-decl name='c10d_reduce_op' type-id='b8bcd72e' id='a961daff'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='320' id='81c40843'>
      <subrange length='5' type-id='f0981eeb' id='53010e10'/>
    </array-type-def>
    <pointer-type-def type-id='afe4cc96' size-in-bits='64' id='e52fb361'/>
    <pointer-type-def type-id='37ff94b5' size-in-bits='64' id='3a9a6762'/>
    <pointer-type-def type-id='a961daff' size-in-bits='64' id='f92f97f4'/>
    <qualified-type-def type-id='a961daff' const='yes' id='6c2f50ef'/>
    <pointer-type-def type-id='6c2f50ef' size-in-bits='64' id='137c261f'/>
    <function-decl name='c10d_op_kind_name' mangled-name='c10d_op_kind_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_op_kind_name'>
      <parameter type-id='37ff94b5'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_of' mangled-name='c10d_reduce_op_of' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_of'>
      <parameter type-id='37ff94b5'/>
      <parameter type-id='afe4cc96'/>
      <return type-id='a961daff'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_make' mangled-name='c10d_reduce_op_make' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_make'>
      <parameter type-id='37ff94b5'/>
      <parameter type-id='afe4cc96'/>
      <parameter type-id='f92f97f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_get_kind' mangled-name='c10d_reduce_op_get_kind' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_get_kind'>
      <parameter type-id='a961daff'/>
      <parameter type-id='3a9a6762'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_get_factor' mangled-name='c10d_reduce_op_get_factor' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_get_factor'>
      <parameter type-id='a961daff'/>
      <parameter type-id='e52fb361'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_valid' mangled-name='c10d_reduce_op_valid' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_valid'>
      <parameter type-id='137c261f'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_is' mangled-name='c10d_reduce_op_is' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_is'>
      <parameter type-id='a961daff'/>
      <parameter type-id='37ff94b5'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_equal' mangled-name='c10d_reduce_op_equal' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_equal'>
      <parameter type-id='a961daff'/>
      <parameter type-id='a961daff'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_hash' mangled-name='c10d_reduce_op_hash' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_hash'>
      <parameter type-id='a961daff'/>
      <return type-id='9c313c2d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='rules.c' language='LANG_C11'>
    <function-decl name='c10d_reduce_op_check' mangled-name='c10d_reduce_op_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_check'>
      <parameter type-id='a961daff'/>
      <parameter type-id='926daa3b'/>
      <parameter type-id='ce61f9c3'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='serialize.c' language='LANG_C11'>
    <qualified-type-def type-id='4b0d82f4' const='yes' id='90258da4'/>
    <pointer-type-def type-id='90258da4' size-in-bits='64' id='791dd68a'/>
    <function-decl name='c10d_reduce_op_copy' mangled-name='c10d_reduce_op_copy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_copy'>
      <parameter type-id='a961daff'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='f92f97f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_serialize' mangled-name='c10d_reduce_op_serialize' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_serialize'>
      <parameter type-id='a961daff'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_deserialize' mangled-name='c10d_reduce_op_deserialize' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_deserialize'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='791dd68a'/>
      <parameter type-id='f92f97f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='text_form.c' language='LANG_C11'>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <function-decl name='c10d_reduce_op_parse' mangled-name='c10d_reduce_op_parse' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_parse'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='f92f97f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_format' mangled-name='c10d_reduce_op_format' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_format'>
      <parameter type-id='a961daff'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='user_op.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='95e97e5e' size-in-bits='224' id='2019feff'>
      <subrange length='7' type-id='f0981eeb' id='16fc326e'/>
    </array-type-def>
    <class-decl name='c10d_user_op' size-in-bits='512' is-struct='yes' visibility='default' id='7e4a7c6d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='function' type-id='2445d400' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='record_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='dtype' type-id='926daa3b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='reserved' type-id='2019feff' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_reduce_callback' type-id='efe575cc' id='b7931663'/>
    <typedef-decl name='c10d_user_op' type-id='7e4a7c6d' id='e264fa38'/>
    <pointer-type-def type-id='b7931663' size-in-bits='64' id='2445d400'/>
    <pointer-type-def type-id='e264fa38' size-in-bits='64' id='79c7e9ad'/>
    <qualified-type-def type-id='e264fa38' const='yes' id='a0aa6008'/>
    <pointer-type-def type-id='a0aa6008' size-in-bits='64' id='0e355586'/>
    <function-decl name='c10d_reduce_op_define' mangled-name='c10d_reduce_op_define' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_define'>
      <parameter type-id='0e355586'/>
      <parameter type-id='f92f97f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_reduce_op_get_definition' mangled-name='c10d_reduce_op_get_definition' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_reduce_op_get_definition'>
      <parameter type-id='a961daff'/>
      <parameter type-id='79c7e9ad'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-type size-in-bits='64' id='efe575cc'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='abcc0f3f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='store.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='95e97e5e' size-in-bits='352' id='73c07dd4'>
      <subrange length='11' type-id='f0981eeb' id='847bc017'/>
    </array-type-def>
    <class-decl name='c10d_store_options' size-in-bits='512' is-struct='yes' visibility='default' id='1d46853e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='timeout_ms' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='secret' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='serve' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='73c07dd4' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='c10d_store' type-id='e8defc40' id='cdb5fa5e'/>
    <typedef-decl name='c10d_store_options' type-id='1d46853e' id='8cc22167'/>
    <pointer-type-def type-id='cdb5fa5e' size-in-bits='64' id='71cde647'/>
    <pointer-type-def type-id='71cde647' size-in-bits='64' id='9421bd97'/>
    <qualified-type-def type-id='cdb5fa5e' const='yes' id='80bee3ae'/>
    <pointer-type-def type-id='80bee3ae' size-in-bits='64' id='308028cc'/>
    <qualified-type-def type-id='8cc22167' const='yes' id='e3f242b7'/>
    <pointer-type-def type-id='e3f242b7' size-in-bits='64' id='735edd27'/>
    <qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
    <pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559'/>
    <class-decl name='c10d_store' is-struct='yes' visibility='default' is-declaration-only='yes' id='e8defc40'/>
    <function-decl name='c10d_store_open' mangled-name='c10d_store_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_open'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='735edd27'/>
      <parameter type-id='9421bd97'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_store_prefixed' mangled-name='c10d_store_prefixed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_prefixed'>
      <parameter type-id='71cde647'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9421bd97'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_store_close' mangled-name='c10d_store_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_close'>
      <parameter type-id='71cde647'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='c10d_store_port' mangled-name='c10d_store_port' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_port'>
      <parameter type-id='308028cc'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='c10d_store_set' mangled-name='c10d_store_set' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_set'>
      <parameter type-id='71cde647'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_store_wait' mangled-name='c10d_store_wait' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_wait'>
      <parameter type-id='71cde647'/>
      <parameter type-id='13956559'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9da381c4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_store_get' mangled-name='c10d_store_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_get'>
      <parameter type-id='71cde647'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_store_add' mangled-name='c10d_store_add' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_add'>
      <parameter type-id='71cde647'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='cb785ebf'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_store_check' mangled-name='c10d_store_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_check'>
      <parameter type-id='71cde647'/>
      <parameter type-id='13956559'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='d8e6b335'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_store_compare_set' mangled-name='c10d_store_compare_set' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_compare_set'>
      <parameter type-id='71cde647'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='d8e6b335'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_store_delete' mangled-name='c10d_store_delete' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_store_delete'>
      <parameter type-id='71cde647'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='d8e6b335'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='allocation.c' language='LANG_C11'>
    <enum-decl name='c10d_dtype' id='01599197'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='C10D_BOOL' value='1'/>
      <enumerator name='C10D_INT8' value='2'/>
      <enumerator name='C10D_UINT8' value='3'/>
      <enumerator name='C10D_INT16' value='4'/>
      <enumerator name='C10D_UINT16' value='5'/>
      <enumerator name='C10D_INT32' value='6'/>
      <enumerator name='C10D_UINT32' value='7'/>
      <enumerator name='C10D_INT64' value='8'/>
      <enumerator name='C10D_UINT64' value='9'/>
      <enumerator name='C10D_FLOAT8_E4M3' value='10'/>
      <enumerator name='C10D_FLOAT8_E5M2' value='11'/>
      <enumerator name='C10D_FLOAT16' value='12'/>
      <enumerator name='C10D_BFLOAT16' value='13'/>
      <enumerator name='C10D_FLOAT32' value='14'/>
      <enumerator name='C10D_FLOAT64' value='15'/>
      <enumerator name='C10D_COMPLEX64' value='16'/>
      <enumerator name='C10D_COMPLEX128' value='17'/>
    </enum-decl>
    <class-decl name='c10d_device' size-in-bits='32' is-struct='yes' visibility='default' id='6ee83b30'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16'>
        <var-decl name='index' type-id='149c6638' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='c10d_tensor' size-in-bits='192' is-struct='yes' visibility='default' id='bc485347'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='dtype' type-id='926daa3b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='device' type-id='ce61f9c3' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint16_t' type-id='f0981eec' id='253c2d2a'/>
    <typedef-decl name='c10d_device' type-id='6ee83b30' id='ce61f9c3'/>
    <typedef-decl name='c10d_dtype' type-id='01599197' id='926daa3b'/>
    <typedef-decl name='c10d_tensor' type-id='bc485347' id='4b0d82f4'/>
    <typedef-decl name='uint16_t' type-id='253c2d2a' id='149c6638'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='f0981eec'/>
    <pointer-type-def type-id='4b0d82f4' size-in-bits='64' id='5fbea90f'/>
    <function-decl name='c10d_tensor_alloc' mangled-name='c10d_tensor_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_tensor_alloc'>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='926daa3b'/>
      <parameter type-id='ce61f9c3'/>
      <parameter type-id='5fbea90f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_tensor_free' mangled-name='c10d_tensor_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_tensor_free'>
      <parameter type-id='4b0d82f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='dlpack.c' language='LANG_C11'>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <typedef-decl name='DLTensor' type-id='a1904ca7' id='75425975'/>
    <pointer-type-def type-id='75425975' size-in-bits='64' id='578c2d72'/>
    <qualified-type-def type-id='75425975' const='yes' id='c86d0d65'/>
    <pointer-type-def type-id='c86d0d65' size-in-bits='64' id='d2abf35d'/>
    <qualified-type-def type-id='9da381c4' const='yes' id='f07b7694'/>
    <pointer-type-def type-id='f07b7694' size-in-bits='64' id='505bed1a'/>
    <pointer-type-def type-id='9da381c4' size-in-bits='64' id='cb785ebf'/>
    <class-decl name='dl_tensor' is-struct='yes' visibility='default' is-declaration-only='yes' id='a1904ca7'/>
    <function-decl name='c10d_tensor_from_dlpack' mangled-name='c10d_tensor_from_dlpack' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_tensor_from_dlpack'>
      <parameter type-id='d2abf35d'/>
      <parameter type-id='5fbea90f'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
    <function-decl name='c10d_tensor_to_dlpack' mangled-name='c10d_tensor_to_dlpack' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_tensor_to_dlpack'>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='578c2d72'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='dtype.c' language='LANG_C11'>
    <function-decl name='c10d_dtype_size' mangled-name='c10d_dtype_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtype_size'>
      <parameter type-id='926daa3b'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='c10d_dtype_name' mangled-name='c10d_dtype_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_dtype_name'>
      <parameter type-id='926daa3b'/>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='tensor.c' language='LANG_C11'>
    <function-decl name='c10d_device_cpu' mangled-name='c10d_device_cpu' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_device_cpu'>
      <return type-id='ce61f9c3'/>
    </function-decl>
    <function-decl name='c10d_device_cuda' mangled-name='c10d_device_cuda' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_device_cuda'>
      <parameter type-id='149c6638'/>
      <return type-id='ce61f9c3'/>
    </function-decl>
    <function-decl name='c10d_tensor_wrap' mangled-name='c10d_tensor_wrap' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_tensor_wrap'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='926daa3b'/>
      <parameter type-id='ce61f9c3'/>
      <return type-id='4b0d82f4'/>
    </function-decl>
    <function-decl name='c10d_tensor_copy' mangled-name='c10d_tensor_copy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='c10d_tensor_copy'>
      <parameter type-id='4b0d82f4'/>
      <parameter type-id='4b0d82f4'/>
      <return type-id='abcc0f3f'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
